// Groups deltas into blocks. Clients expect each block to be opened, filled and closed before the next.
import type { JsonObject } from "../../base/json.ts";
import type { Reply } from "../model.ts";
import type { Failure, ReplyStream } from "./codec.ts";

export type Block = Reply["parts"][number];

/** Writes a dialect's events for each step of a reply. `index` counts blocks, and a call's text is its arguments. */
export type BlockWriter = {
  start(): string;
  open(block: Block, index: number): string;
  append(block: Block, text: string, index: number): string;
  close(block: Block, index: number): string;
  end(reply: Reply): string;
  fail(failure: Failure): string;
};

export function streamBlocks(writer: BlockWriter): ReplyStream {
  const sent = { text: 0, reasoning: 0, call: 0 };
  let open: { type: "text" | "reasoning"; text: string } | undefined;
  let index = -1;

  function close(): string {
    const events = open ? writer.close(open, index) : "";
    open = undefined;
    return events;
  }

  function send(block: Block): string {
    if (block.type === "text" && !block.text) return "";
    sent[block.type]++;
    if (block.type === "call") {
      return (
        close() +
        writer.open(block, ++index) +
        writer.append(block, block.arguments, index) +
        writer.close(block, index)
      );
    }
    let events = "";
    if (open?.type !== block.type) {
      events = close();
      open = { type: block.type, text: "" };
      events += writer.open(open, ++index);
    }
    open.text += block.text;
    return block.text ? events + writer.append(open, block.text, index) : events;
  }

  return {
    start: writer.start,
    delta: (delta) => send(delta.type === "call" ? delta.call : delta),
    end(reply) {
      const before = { ...sent };
      const unsent = blocksOf(reply).filter(({ type }) => (type === "call" ? before.call-- <= 0 : before[type] === 0));
      return unsent.map(send).join("") + close() + writer.end(reply);
    },
    fail: writer.fail,
  };
}

/** A reply's parts without empty text, which providers refuse when it is sent back. */
export function blocksOf(reply: Reply): Block[] {
  return reply.parts.filter((part) => part.type !== "text" || part.text !== "");
}

export function hasCalls(reply: Reply): boolean {
  return reply.parts.some((part) => part.type === "call");
}

export function dataEvent(data: JsonObject): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

export function namedEvent(data: JsonObject & { type: string }): string {
  return `event: ${data.type}\n${dataEvent(data)}`;
}
