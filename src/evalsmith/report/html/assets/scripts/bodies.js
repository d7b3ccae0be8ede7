// What a list's rows open to. Long texts arrive once, in a pool, and are put back when needed.

import { remembered } from "./dom.js";
import { note } from "./parts.js";

export function bodiesOf({ bodies, pool, lacking }) {
  const packed = new Map(bodies);

  const unpack = (value) => {
    if (value === null || typeof value !== "object") return value;
    if (Array.isArray(value)) return value.map(unpack);
    if ("pooled" in value) return pool[value.pooled];
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, unpack(item)]));
  };
  const textsIn = (value) => {
    if (typeof value === "string") return [value];
    return value && typeof value === "object" ? Object.values(value).flatMap(textsIn) : [];
  };
  const unpacked = remembered((id) => unpack(packed.get(id)));
  const of = (id) => (packed.has(id) ? unpacked(id) : null);

  const leftOut =
    "This row's texts are left out to keep the page small; the worst rows keep theirs.";
  return {
    of,
    /** How many rows have their texts. */
    count: lacking ? 0 : packed.size,
    texts: (id) => textsIn(of(id)),
    /** Says why a row has no texts, if it has none. */
    whyNoTexts: (id) =>
      (lacking || !packed.has(id)) &&
      note(`${lacking ?? leftOut} To see them, run: evalsmith explain ${shellWord(id)}`),
  };
}

const shellWord = (id) => (/^\w[\w.:/-]*$/.test(id) ? id : "ID");
