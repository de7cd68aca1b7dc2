import { type Loopback, loopback } from "bylaw/testing";
import { onTestFinished } from "vitest";
import type { Delta, Model, ModelRequest, Reply } from "../../src/models/model.ts";

/** A loopback server that closes with the test. */
export async function serve(...args: Parameters<typeof loopback>): Promise<Loopback> {
  const server = await loopback(...args);
  onTestFinished(() => server.close());
  return server;
}

export const stock = {
  name: "stock",
  description: "Units in the depot",
  input: { type: "object" as const, properties: { sku: { type: "integer" } }, required: ["sku"] },
};

export function request(overrides: Partial<ModelRequest> = {}): ModelRequest {
  return {
    instructions: "",
    messages: [{ role: "user", text: "How many?" }],
    tools: [],
    toolChoice: "auto",
    settings: {},
    signal: new AbortController().signal,
    ...overrides,
  };
}

export async function ask(
  model: Model,
  overrides?: Partial<ModelRequest>,
): Promise<Reply & { deltas: Delta[]; shown: string }> {
  const deltas: Delta[] = [];
  const reply = await model.generate(request(overrides), (delta) => deltas.push(delta));
  return { ...reply, deltas, shown: deltas.map((delta) => (delta.type === "text" ? delta.text : "")).join("") };
}
