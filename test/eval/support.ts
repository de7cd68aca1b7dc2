import type { Script, ScriptedCall } from "bylaw/testing";
import { project } from "../cli/support.ts";

/** `pay` leaves a trace, so that a test can tell whether it ran. */
const TOOLS = `import { appendFileSync } from "node:fs";
const properties = { amount: { type: "number" }, to: { enum: ["rent", "shop"] } };
export default {
  balance: { description: "The balance", readOnly: true, run: (_, { context }) => context.balance ?? 70 },
  pay: {
    description: "Pay",
    input: { type: "object", properties, required: ["amount"] },
    run({ amount }) {
      appendFileSync("paid.txt", amount + "\\n");
      return { paid: amount };
    },
  },
};
`;

export const WITHIN = '{ id: within, on: pay, require: args.amount <= last("balance"), message: Too much. }';
export const LARGE = "{ id: large, on: pay, when: args.amount > 50, approve: true }";

export function agentFile(rules: readonly string[], more = ""): string {
  const list = rules.map((rule) => `\n  - ${rule}`).join("") || " []";
  return `model: openai:gpt-5.5\ntools:\n  - module: ./tools.mjs\nrules:${list}\n${more}`;
}

export function bank(script: Script, files: Record<string, string> = {}): ReturnType<typeof project> {
  return project(script, { "agent.yaml": agentFile([WITHIN, LARGE]), "tools.mjs": TOOLS, ...files });
}

export const balance: ScriptedCall = { tool: "balance" };
export const pay = (amount: number): ScriptedCall => ({ tool: "pay", args: { amount } });
export const calling = (...calls: ScriptedCall[]) => ({ calls });
