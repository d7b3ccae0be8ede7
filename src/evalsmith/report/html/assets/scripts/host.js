// The chat around the page: JSON-RPC over postMessage, as the MCP Apps extension defines it.

const PROTOCOL_VERSION = "2026-01-26";
const METHOD_NOT_FOUND = -32601;
const ANSWERED = ["ping", "ui/resource-teardown"];

const awaited = new Map();
let lastRequest = 0;

const post = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

export const notify = (method, params = {}) => post({ method, params });

export const request = (method, params) =>
  new Promise((resolve, reject) => {
    awaited.set(++lastRequest, { resolve, reject });
    post({ id: lastRequest, method, params });
  });

function receive({ id, method, params, result, error }, listeners) {
  if (method === undefined) {
    awaited.get(id)?.[error ? "reject" : "resolve"](error ?? result);
    awaited.delete(id);
  } else if (id === undefined) listeners.get(method)?.(params);
  else if (ANSWERED.includes(method)) post({ id, result: {} });
  else post({ id, error: { code: METHOD_NOT_FOUND, message: "Method not found" } });
}

/** Greets the host. `listeners` go by the method of each notification. */
export async function connect(version, listeners) {
  const byMethod = new Map(Object.entries(listeners));
  addEventListener("message", ({ source, data }) => {
    if (source === parent && data?.jsonrpc === "2.0") receive(data, byMethod);
  });
  const { hostContext } = await request("ui/initialize", {
    appInfo: { name: "evalsmith", version },
    appCapabilities: { availableDisplayModes: ["inline", "fullscreen"] },
    protocolVersion: PROTOCOL_VERSION,
  });
  byMethod.get("ui/notifications/host-context-changed")(hostContext ?? {});
  notify("ui/notifications/initialized");
}
