// It prints only its answer. Its prompt and its tools' results are those in tools.py.
import { readFileSync } from "node:fs";
import OpenAI from "openai";

const source = readFileSync("tools.py", "utf8");
const tool = (name) => {
  const result = source.match(new RegExp(`def ${name}[^]*?return f"(.*)"`))[1];
  const run = (args) => result.replace(/\{(\w+)\}/, (_, key) => args[key]);
  const parameters = { type: "object" };
  return { type: "function", function: { name, parameters, parse: JSON.parse, function: run } };
};
const runner = new OpenAI().chat.completions.runTools({
  model: "gpt-4o",
  stream: true,
  stream_options: { include_usage: true },
  tools: [tool("find_order"), tool("opening_hours")],
  messages: [
    { role: "system", content: source.match(/SYSTEM = "(.*)"/)[1] },
    { role: "user", content: readFileSync(0, "utf8") },
  ],
});
console.log(await runner.finalContent());
