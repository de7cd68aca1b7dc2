// A shop with two tools, for the tests of `bylaw audit` and `bylaw diff`.
import { type Ended, project } from "../cli/support.ts";

const object = (properties: object) => ({ type: "object", properties });
const TOOLS = JSON.stringify([
  { name: "get_order", parameters: object({ id: { type: "string" } }) },
  { name: "refund", parameters: object({ order: { type: "string" }, amount: { type: "number", default: 1 } }) },
]);
export const LOOK_FIRST = {
  id: "look-first",
  on: "refund",
  require: 'called("get_order", {"id": args.order})',
  message: "No.",
};

export function files(rules: object[], log: string, more: object = {}): Record<string, string> {
  const agent = { tools: [{ schemas: "./tools.json" }], toolErrors: "^Error", rules, ...more };
  return { "agent.yaml": JSON.stringify(agent), "tools.json": TOOLS, "log.jsonl": log };
}

export async function audit(rules: object[], log: string, ...flags: string[]): Promise<Ended> {
  return (await project([], files(rules, log))).bylaw("audit", "agent.yaml", "log.jsonl", ...flags);
}

export const breaches = ({ stdout }: Ended) => stdout.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
export const brief = (ended: Ended) => breaches(ended).map(({ call, tool, rule }) => `${call} ${tool} ${rule}`);
