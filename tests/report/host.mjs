// A chat, as far as an app can tell: the official AppBridge around a sandboxed frame.
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

// What the specification gives a page that asks for nothing.
const POLICY =
  "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; " +
  "img-src 'self' data:; media-src 'self' data:; connect-src 'none'";

window.modes = [];
// The bridge logs every message, and the tests take any line in the console for a fault.
console.debug = () => {};

window.show = async ({ html, result, hostContext }) => {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts";
  frame.style = "width: 100%; height: 0; border: 0";
  document.body.append(frame);
  const bridge = new AppBridge(null, { name: "test", version: "1" }, {}, { hostContext });
  window.bridge = bridge;
  bridge.onsizechange = ({ height }) => Object.assign(frame.style, { height: `${height}px` });
  bridge.onrequestdisplaymode = async ({ mode }) => {
    window.modes.push(mode);
    return { mode };
  };
  const initialized = new Promise((resolve) => Object.assign(bridge, { oninitialized: resolve }));
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  const policy = `<meta http-equiv="Content-Security-Policy" content="${POLICY}">`;
  frame.srcdoc = html.replace("<head>", `<head>${policy}`);
  await initialized;
  await bridge.sendToolInput({ arguments: {} });
  await (result ? bridge.sendToolResult(result) : bridge.sendToolCancelled({}));
};
