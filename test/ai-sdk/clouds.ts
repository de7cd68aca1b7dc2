// Loopback servers that speak Bedrock's Converse API and Gemini's own, and a project that has their packages.
import { mkdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { crc32 } from "node:zlib";
import type { AgentOptions, RunEvent } from "bylaw";
import { loadAgent } from "bylaw/agent-file";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { folderWith } from "../agent-file/support.ts";
import { listen } from "../gateway/support.ts";

/** `stop` and `blockReason` are in the API's own words. `cut` ends the stream in the middle of a frame. */
type Said = { text?: string; call?: [name: string, args?: object]; stop?: string; blockReason?: string; cut?: boolean };
export type Turn = Said | { status: number; message: string };
type Api = { contentType: string; stream(turn: Said): Buffer; error(status: number, message: string): object };

export const SIGNATURE = "c2lnbmVk";

/** One message of AWS's event stream: a prelude, headers and a payload, with two checksums. */
function frame(event: string, payload: object): Buffer {
  const uint32 = (value: number) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const fields = { ":event-type": event, ":content-type": "application/json", ":message-type": "event" };
  const headers = Buffer.concat(
    Object.entries(fields).map(([name, value]) =>
      Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]),
    ),
  );
  const body = Buffer.from(JSON.stringify(payload));
  const prelude = Buffer.concat([uint32(16 + headers.length + body.length), uint32(headers.length)]);
  const message = Buffer.concat([prelude, uint32(crc32(prelude)), headers, body]);
  return Buffer.concat([message, uint32(crc32(message))]);
}

const usage = { inputTokens: 100, outputTokens: 7, totalTokens: 107 };

const bedrock: Api = {
  contentType: "application/vnd.amazon.eventstream",
  error: (_status, message) => ({ message }),
  stream({ text, call, stop = call ? "tool_use" : "end_turn" }) {
    const block = (contentBlockIndex: number, deltas: object[], start?: object) => [
      ...(start ? [frame("contentBlockStart", { contentBlockIndex, start })] : []),
      ...deltas.map((delta) => frame("contentBlockDelta", { contentBlockIndex, delta })),
      frame("contentBlockStop", { contentBlockIndex }),
    ];
    const [name, args] = call ?? [];
    const input = [...(JSON.stringify(args) ?? "")].map((char) => ({ toolUse: { input: char } }));
    return Buffer.concat([
      frame("messageStart", { role: "assistant" }),
      ...block(0, [{ reasoningContent: { text: "Let me see." } }, { reasoningContent: { signature: SIGNATURE } }]),
      ...(text ? block(1, [{ text: text.slice(0, 2) }, { text: text.slice(2) }]) : []),
      ...(call ? block(2, input, { toolUse: { toolUseId: "tooluse_1", name } }) : []),
      frame("messageStop", { stopReason: stop }),
      frame("metadata", { usage, metrics: { latencyMs: 1 } }),
    ]);
  },
};

function wholeBedrockReply({ text, call }: Said): object {
  const content = [call ? { toolUse: { toolUseId: "tooluse_1", name: call[0], input: call[1] } } : { text }];
  return { output: { message: { role: "assistant", content } }, stopReason: call ? "tool_use" : "end_turn", usage };
}

const gemini: Api = {
  contentType: "text/event-stream",
  error: (code, message) => ({ error: { code, message, status: "INVALID_ARGUMENT" } }),
  stream({ text, call, stop = "STOP", blockReason }) {
    if (blockReason) return Buffer.from(`data: ${JSON.stringify({ promptFeedback: { blockReason } })}\r\n\r\n`);
    const parts = [
      ...(text ? [{ text: text.slice(0, 2) }, { text: text.slice(2) }] : []),
      ...(call ? [{ functionCall: { name: call[0], args: call[1] }, thoughtSignature: SIGNATURE }] : []),
    ];
    const chunks = [
      ...parts.map((part) => ({ candidates: [{ content: { role: "model", parts: [part] } }] })),
      {
        candidates: [{ content: { role: "model", parts: [{ text: "" }] }, finishReason: stop }],
        usageMetadata: { promptTokenCount: 100, candidatesTokenCount: 5, thoughtsTokenCount: 2, totalTokenCount: 107 },
      },
    ];
    return Buffer.from(chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\r\n\r\n`).join(""));
  },
};

/** Answers with each turn in order, and then with the last one again. */
export async function cloud(name: "bedrock" | "gemini", turns: Turn[]) {
  const api = { bedrock, gemini }[name];
  const requests: { path: string; headers: Record<string, unknown>; body: Record<string, unknown> }[] = [];
  const url = await listen(async (request, response) => {
    const turn = turns[requests.length] ?? turns.at(-1);
    requests.push({ path: decodeURIComponent(request.url), headers: request.headers, body: await json(request) });
    if ("status" in turn) {
      response.writeHead(turn.status, { "content-type": "application/json", "retry-after": "0" });
      response.end(JSON.stringify(api.error(turn.status, turn.message)));
    } else if (request.url.endsWith("/converse")) {
      response.writeHead(200, { "content-type": "application/json" });
      response.end(JSON.stringify(wholeBedrockReply(turn)));
    } else {
      response.writeHead(200, { "content-type": api.contentType });
      response.end(api.stream(turn).subarray(0, turn.cut ? -5 : undefined));
    }
  });
  return { url, requests, bodies: () => requests.map(({ body }) => body) };
}

/** Gives a project the AI SDK's packages. Projects are far from Bylaw's own `node_modules`. */
export function install(folder: string): string {
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  symlinkSync(resolve("node_modules/@ai-sdk"), join(folder, "node_modules/@ai-sdk"));
  return folder;
}

const input = { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] };
const tools = {
  balance: { description: "The balance", readOnly: true, run: () => 70 },
  pay: { description: "Pay", input, run: ({ amount }: { amount: number }) => ({ paid: amount }) },
};

/** Loads `file` as YAML, in a project of its own. */
export async function load(file: object, overrides: Partial<AgentOptions> = {}, files: Record<string, string> = {}) {
  const folder = install(folderWith({ "agent.yaml": stringify(file), ...files }));
  const events: RunEvent[] = [];
  const onEvent = (event: RunEvent) => events.push(event);
  const agent = await loadAgent(join(folder, "agent.yaml"), { tools, onEvent, ...overrides });
  onTestFinished(() => agent.close());
  const warnings = () => events.flatMap((event) => (event.type === "warning" ? event.code : []));
  return { agent, events, warnings };
}
