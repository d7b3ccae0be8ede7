// What a list's rows open to. Long texts arrive once, in a pool, and are put back when needed.

import { remembered } from "./dom.js";
import { note } from "./parts.js";

// A search looks under these keys, which hold the user's texts and the reasons. The others hold
// the page's own words, such as "run" and "pass", which every row has.
const SEARCHED = new Set(
  `text question quote id tool expected actual args result error state
  reasons failures before notes check reason`.split(/\s+/),
);

function textsIn(value, key) {
  if (typeof value === "string") return SEARCHED.has(key) ? [value] : [];
  if (Array.isArray(value)) return value.flatMap((item) => textsIn(item, key));
  return Object.entries(value ?? {}).flatMap(([inner, item]) => textsIn(item, inner));
}

export function bodiesOf({ bodies, pool, lacking }) {
  const packed = new Map(bodies);

  const unpack = (value) => {
    if (value === null || typeof value !== "object") return value;
    if (Array.isArray(value)) return value.map(unpack);
    if ("pooled" in value) return pool[value.pooled];
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, unpack(item)]));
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
