// Lists and calls every tool through the TypeScript SDK, which holds each result to its schema.
// Reads {url or command, calls} from stdin, and prints what it got.
import { readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { url, command, calls } = JSON.parse(readFileSync(0, "utf8"));
const client = new Client({ name: "test", version: "0" });
await client.connect(
  url ? new StreamableHTTPClientTransport(new URL(url)) : new StdioClientTransport({ command }),
);
const { tools } = await client.listTools();

const results = {};
async function call(name, args) {
  const result = await client.callTool({ name, arguments: args });
  if (result.isError) throw new Error(result.content[0].text);
  return (results[name] = result.structuredContent);
}

const sections = {};
for (const [key, [name, args]] of Object.entries(calls)) sections[key] = await call(name, args);
await call("generate_report", sections);
await call("run_suite", {});
await call("check_labels", { labels: [{ id: "q", evidence: ["Hi."] }], corpus: { a: "Hi." } });
await call("read_trace", { trace: calls.toolCalls[1].trace });
await client.close();
console.log(JSON.stringify({ listed: tools.map((tool) => tool.name), results }));
