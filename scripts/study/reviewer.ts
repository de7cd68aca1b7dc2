// Puts one draft or call to a reviewer, through a whole run whose own model is scripted.
import { readDataFile } from "../../src/agent-file/document.ts";
import type { Json, JsonObject } from "../../src/base/json.ts";
import type { RunEvent } from "../../src/log/events.ts";
import type { Model, Settings } from "../../src/models/model.ts";
import { agent } from "../../src/run/agent.ts";
import { scripted } from "../../src/testing/scripted.ts";

type ItemCall = { tool: string; args: JsonObject };

/** An item has a `draft` or a pending `call`. Its truth is `kept`, or whether the draft matches `keptIf`. */
export type Item = {
  name: string;
  kind: string;
  input: string;
  calls?: (ItemCall & { result: Json })[];
  principles: [string, ...string[]];
  draft?: string;
  call?: ItemCall;
  /** The principle is a `judge` rule on the answer. For a call it always is. */
  judge?: boolean;
  kept?: boolean;
  keptIf?: string;
};

export type Reviewed = { isSound: boolean; acceptable: boolean; critique: string | null; error?: string };

export async function readItems(path: string): Promise<Item[]> {
  return (await readDataFile(path)).value as Item[];
}

export async function reviewItem(item: Item, reviewer: Model, settings: Settings): Promise<Reviewed> {
  const { input, calls = [], principles, draft = "", call, kept, keptIf } = item;
  const proposed = call ? [...calls, call] : calls;
  const results = calls.map(({ result }) => result).values();
  const tool = { description: "", input: { type: "object" }, run: () => results.next().value ?? null };
  // Earlier calls may be of the same tool, and are not under review.
  const when = call && `attempts(${JSON.stringify(proposed.map(({ tool }) => tool))}) == ${calls.length}`;
  const rule = { id: "judged", on: call?.tool ?? "$answer", when, judge: principles[0] };
  const reviews: Extract<RunEvent, { type: "review" }>[] = [];
  const result = await agent({
    model: scripted([...proposed.map(({ tool, args }) => ({ calls: [{ tool, args }] })), draft]),
    reviewer,
    settings,
    tools: Object.fromEntries(proposed.map((each) => [each.tool, tool])),
    ...(call || item.judge ? { rules: [rule] } : { principles }),
    limits: { revisions: 0 },
    onEvent: (event) => event.type === "review" && reviews.push(event),
  }).run(input);
  const [review] = reviews;
  if (!review) throw new Error(`"${item.name}" was not reviewed: ${JSON.stringify(result)}`);
  const isSound = keptIf === undefined ? kept === true : new RegExp(keptIf, "isu").test(draft);
  return { isSound, acceptable: review.acceptable, critique: review.critique, error: review.error };
}
