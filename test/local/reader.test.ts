import fc from "fast-check";
import { expect, test } from "vitest";
import type { ReplyConstraints } from "../../src/models/local/grammar.ts";
import { ReplyReader } from "../../src/models/local/reader.ts";
import type { Thinking } from "../../src/models/local/syntax.ts";
import type { Delta, Reply } from "../../src/models/model.ts";

const withTools: ReplyConstraints = { tools: [{ name: "say", description: "", input: {} }], toolChoice: "auto" };
const typed: ReplyConstraints = { ...withTools, output: {} };

const ARGS = JSON.stringify({ text: "}\n</tool_call> </think>" });
const WRITTEN = `<tool_call>\n{"name": "say", "arguments": ${ARGS}}\n</tool_call>`;
const CALL = { type: "call", name: "say", arguments: ARGS } as const;
const text = (said: string) => ({ type: "text", text: said }) as const;
const reasoning = (thought: string) => ({ type: "reasoning", text: thought }) as const;

function read(
  pieces: string[],
  demands: ReplyConstraints,
  thinking: Thinking,
): { parts: Reply["parts"]; deltas: Delta[] } {
  const deltas: Delta[] = [];
  const reader = new ReplyReader(demands, thinking, (delta) => deltas.push(delta));
  for (const piece of pieces) reader.push(piece);
  return { parts: reader.end(), deltas };
}

test.each<[string, string, ReplyConstraints, Thinking, Reply["parts"]]>([
  ["text", "\n1 < 2,\n\nso <tool", withTools, "optional", [text("1 < 2,\n\nso <tool")]],
  ["text and calls", `Sure.\n${WRITTEN}\n${WRITTEN}\n`, withTools, "off", [text("Sure."), CALL, CALL]],
  [
    "a thought",
    `<think>\nA <tool_call>?\n</think>\n\n${WRITTEN}`,
    withTools,
    "optional",
    [reasoning("A <tool_call>?"), CALL],
  ],
  ["an empty thought", "<think>\n\n</think>\n\nHi", withTools, "optional", [text("Hi")]],
  ["a thought that the template opened", "Hm.\n</think>\nHi", withTools, "open", [reasoning("Hm."), text("Hi")]],
  ["a tag with no tools", WRITTEN, { tools: [], toolChoice: "auto" }, "off", [text(WRITTEN)]],
  ["a JSON answer that quotes a tag", '{"a": "<tool_call>"}', typed, "off", [text('{"a": "<tool_call>"}')]],
  ["a call in place of a JSON answer", `<think>Hm</think>\n${WRITTEN}`, typed, "optional", [reasoning("Hm"), CALL]],
])("reads %s alike wherever it is split", (_name, written, demands, thinking, expected) => {
  const cuts = fc.subarray(Array.from(written, (_, i) => i));
  const isAlike = fc.property(cuts, (ends) => {
    const pieces = [0, ...ends].map((start, i) => written.slice(start, ends[i]));
    const { parts, deltas } = read(pieces, demands, thinking);
    expect(parts).toEqual(expected);
    const said = (list: (Delta | Reply["parts"][number])[], type: string): string =>
      list.map((each) => (each.type === type && "text" in each ? each.text : "")).join("");
    for (const type of ["text", "reasoning"]) expect(said(deltas, type)).toBe(said(expected, type));
    const announced = deltas.flatMap((delta) => (delta.type === "call" ? [delta.call] : []));
    expect(announced).toEqual(expected.filter((part) => part.type === "call"));
  });
  fc.assert(isAlike, { seed: 7, numRuns: 50, examples: [[[]]] });
});

test.each([
  ["repeats a read, and opens another tag", `${WRITTEN}<`, ["say"], true],
  ["reads with a tool that was not forced", WRITTEN.replace('"say"', '"sing"'), ["say", "sing"], true],
  ["makes its effect again with other arguments", WRITTEN.replace('"text"', '"word"'), [], true],
  ["reads again with other arguments", WRITTEN.replace('"text"', '"word"'), ["say"], false],
])("a forced reply that %s", (_name, next, readOnlyTools, isOver) => {
  const reader = new ReplyReader({ ...withTools, readOnlyTools, toolChoice: [{ name: "say" }] }, "off", () => {});
  reader.push(`${WRITTEN}\n${next}`);
  expect([reader.isOver, reader.end().length]).toEqual([isOver, isOver ? 1 : 2]);
});

test("a call that is cut off is neither announced nor shown as text", () => {
  expect(read(['<tool_call>\n{"name": "say", "arguments": {"te'], withTools, "off")).toEqual({
    parts: [{ type: "call", name: "say", arguments: '{"te' }],
    deltas: [],
  });
});
