// Grammars are judged by llama.cpp's own parser, which needs no model.
import { Validator } from "@cfworker/json-schema";
import fc from "fast-check";
import { getLlama, LlamaGrammar, LlamaLogLevel } from "node-llama-cpp";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import type { Json, JsonSchema } from "../../src/base/json.ts";
import { type ReplyConstraints, replyGrammar } from "../../src/models/local/grammar.ts";
import { spaced, type Thinking } from "../../src/models/local/syntax.ts";

const llama = await getLlama({ gpu: false, build: "never", logLevel: LlamaLogLevel.disabled });

function matcher(demands: Partial<ReplyConstraints>, thinking: Thinking = "off"): (text: string) => boolean {
  const gbnf = replyGrammar({ tools: [], toolChoice: "auto", ...demands }, thinking);
  const grammar = new LlamaGrammar(llama, { grammar: gbnf ?? "" });
  return (text) => (grammar as unknown as { _testText(text: string): boolean })._testText(text);
}

const object = (properties: JsonSchema, required: string[] = []): JsonSchema => ({
  type: "object",
  properties,
  required,
});
const [STRING, INTEGER] = [{ type: "string" }, { type: "integer" }];

describe("an answer's schema", () => {
  const tree = object({ name: STRING, kids: { type: "array", items: { $ref: "#" } } }, ["name"]);
  const many = Array.from({ length: 500 }, (_, i) => `k${i}`);
  const cases: [name: string, schema: JsonSchema, allowed: Json[], refused: Json[]][] = [
    [
      "optional properties",
      object({ a: INTEGER, b: STRING, c: INTEGER }, ["b"]),
      [{ b: "" }, { a: 1, b: "" }, { b: "", c: 1 }, { a: 1, b: "", c: 1 }],
      [{}, { a: 1, c: 1 }, { b: 1 }, { b: "", d: 1 }],
    ],
    ["only optional properties", object({ a: INTEGER, b: INTEGER }), [{}, { a: 1 }, { b: 1 }], [{ c: 1 }, null]],
    ["no properties", object({}), [{}], [{ a: 1 }]],
    ["a free object", { type: "object" }, [{}, { a: [1, { b: null }], c: "x" }], [[], "x"]],
    ["a record", { type: "object", additionalProperties: INTEGER }, [{}, { a: 1, b: 2 }], [{ a: "1" }]],
    ["anyOf", { anyOf: [STRING, INTEGER] }, ["x", 3], [null, 1.5]],
    ["a list of types", { type: ["string", "null"] }, ["x", null], [1]],
    ["nullable", { type: "string", nullable: true }, ["x", null], [1]],
    [
      "anyOf beside properties",
      { ...object({ a: INTEGER, b: INTEGER }), anyOf: [{ required: ["a"] }, { required: ["b"] }] },
      [{ a: 1 }, { b: 1 }, { a: 1, b: 1 }],
      [{}],
    ],
    ["allOf", { allOf: [object({ a: INTEGER }, ["a"]), object({ b: STRING }, ["b"])] }, [{ a: 1, b: "" }], [{ a: 1 }]],
    ["enum", { enum: ['a"b\\', "冷气\n", "👍", 2, null] }, ['a"b\\', "冷气\n", "👍", 2, null], ["a", "2", 3]],
    ["a small range", { type: "integer", minimum: -1, exclusiveMaximum: 3 }, [-1, 0, 2], [-2, 3]],
    ["a positive integer", z.toJSONSchema(z.int().positive()), [1, 123456], [0, -1, 1.5]],
    ["numbers", { type: "number" }, [0, -1.25, 1e-7, 1e21], ["1"]],
    ["lengths", { type: "string", minLength: 2, maxLength: 3 }, ["ab", "日本語", "a\n"], ["a", "abcd"]],
    ["huge limits", { type: "array", maxItems: 1e6, items: { ...STRING, maxLength: 1e6 } }, [[], ["a", "b"]], [[1]]],
    ["nested limits", { type: "array", maxItems: 200, items: { ...STRING, maxLength: 200 } }, [["a", "b"]], [[1]]],
    [
      "hundreds of options",
      object(Object.fromEntries(many.map((key) => [key, STRING]))),
      [{ k3: "", k499: "" }],
      [{ k: "" }],
    ],
    ["counted items", { type: "array", items: INTEGER, minItems: 2, maxItems: 3 }, [[1, 2]], [[1], [1, 2, 3, 4]]],
    ["a tuple", { type: "array", prefixItems: [STRING, INTEGER], items: false, minItems: 2 }, [["a", 1]], [["a"], [1]]],
    ["a schema that holds itself", tree, [{ name: "a", kids: [{ name: "b", kids: [] }] }], [{ name: "a", kids: [{}] }]],
    ["a schema that is itself", { anyOf: [{ $ref: "#" }, STRING] }, ["a"], []],
    ["$defs", { ...object({ a: { $ref: "#/$defs/a~1b" } }), $defs: { "a/b": STRING } }, [{ a: "" }], [{ a: 1 }]],
    ["awkward keys", object({ 'a "b"': INTEGER, 名前: STRING }), [{ 'a "b"': 1, 名前: "" }], [{ a: 1 }]],
    ["a pattern, which is left to validation", { type: "string", pattern: "^(?=a)\\d+$" }, ["x"], [1]],
  ];

  test.each(cases)("is enforced: %s", (_name, output, allowed, refused) => {
    const allows = matcher({ output });
    expect([...allowed, ...refused].filter((value) => allows(spaced(value)))).toEqual(allowed);
  });

  test("allows no broken JSON, and nothing around it", () => {
    const allows = matcher({ output: object({ a: { type: ["string", "number"] } }) });
    const broken = ['{"a": 1', '{"a": 01}', '{"a": 1.}', '{"a": "\n"}', '{"a": "\\x"}', '{"a": 1, }', "{} ok", ""];
    expect(broken.filter(allows)).toEqual([]);
  });

  test("allows a value exactly when a validator does", () => {
    const { schema, value } = fc.letrec<{ schema: JsonSchema; value: Json }>((tie) => ({
      schema: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(STRING, INTEGER, { type: "number" }, { enum: ["x", 1] }, { type: ["boolean", "null"] }, {}),
        fc.record({ anyOf: fc.tuple(tie("schema"), tie("schema")) }),
        fc.record({ allOf: fc.tuple(tie("schema"), tie("schema")) }),
        fc.record({ type: fc.constant("array"), items: tie("schema"), minItems: fc.nat(2), maxItems: fc.nat(3) }),
        fc.record({
          type: fc.constant("object"),
          properties: fc.record({ a: tie("schema"), b: tie("schema") }),
          required: fc.subarray(["a", "b"]),
        }),
      ),
      value: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom("x", "y", 1, -2, 0.5, true, null),
        fc.array(tie("value"), { maxLength: 3 }),
        fc.record({ a: tie("value"), b: tie("value") }, { requiredKeys: [] }),
      ),
    }));
    const agrees = fc.property(schema, fc.array(value, { minLength: 20, maxLength: 20 }), (inner, values) => {
      const output = object({ it: inner });
      const allows = matcher({ output });
      const validator = new Validator(JSON.parse(JSON.stringify(output)), "2020-12");
      for (const it of values) expect(allows(spaced({ it })), spaced(it)).toBe(validator.validate({ it }).valid);
    });
    fc.assert(agrees, { seed: 7, numRuns: 150 });
  });

  test("that nothing fits is refused", () => {
    expect(() => matcher({ output: { allOf: [STRING, INTEGER] } })).toThrow("No answer can fit the output schema");
  });
});

describe("a reply", () => {
  const shapes = z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("dot") }),
    z.object({ kind: z.literal("line"), length: z.number() }),
  ]);
  const tools = [
    { name: "read", description: "", input: object({}) },
    { name: "set", description: "", input: object({ what: { enum: ["fan", "light"] }, to: INTEGER }, ["what", "to"]) },
    { name: "draw", description: "", input: z.toJSONSchema(shapes) },
  ];
  const call = (name: string, args: Json): string => `<tool_call>\n${spaced({ name, arguments: args })}\n</tool_call>`;
  const [read, fan, light] = [
    call("read", {}),
    call("set", { what: "fan", to: 1 }),
    call("set", { what: "light", to: 1 }),
  ];

  test("is text, then any valid calls", () => {
    const allowed = ["", "a < b <tool> <tool_call", read, `Sure.\n${read}\n${fan}`, `<<tool_${read}`];
    const refused = [
      call("write", {}),
      call("set", { what: "oven", to: 1 }),
      call("set", { what: "fan", to: "1" }),
      call("set", { what: "fan" }),
      "<<tool_call>oops",
      read.slice(0, -1),
      `${read} It is 26 degrees.`,
    ];
    expect([...allowed, ...refused].filter(matcher({ tools }))).toEqual(allowed);
  });

  test.each<[ReplyConstraints["toolChoice"], string[]]>([
    ["none", ["Hello"]],
    ["required", [read, fan, light, `${read}\n${light}`]],
    [[{ name: "set" }], [fan, light]],
    [
      [{ name: "read" }, { name: "set", args: { what: "fan" } }],
      [read, fan, `${read}\n${light}`],
    ],
    [[{ name: "set", args: { what: "oven" } }], [fan, light]],
  ])("has its first call narrowed by the choice %j", (toolChoice, allowed) => {
    expect(["Hello", read, fan, light, `${read}\n${light}`].filter(matcher({ tools, toolChoice }))).toEqual(allowed);
  });

  test("takes the branch of a union that its fixed arguments select", () => {
    const allows = matcher({ tools, toolChoice: [{ name: "draw", args: { kind: "line" } }] });
    const calls = [{ kind: "line", length: 2 }, { kind: "line" }, { kind: "dot" }].map((args) =>
      call("draw", args as Json),
    );
    expect(calls.map(allows)).toEqual([true, false, false]);
  });

  test("with tools and an answer's schema is a call or that answer", () => {
    const allows = matcher({ tools, output: object({ ok: { type: "boolean" } }, ["ok"]) });
    expect([read, '{"ok": true}', "Fine.", '{"ok": 1}'].map(allows)).toEqual([true, true, false, false]);
  });

  test("may think first only where thinking is on", () => {
    const replies = [read, `<think>\nUse <tool_call>?\n</think>\n\n${read}`, `Hm.</think>${read}`, "<think>Hm."];
    const allowed = (thinking: Thinking): boolean[] =>
      replies.map(matcher({ tools, toolChoice: "required" }, thinking));
    expect(allowed("off")).toEqual([true, false, false, false]);
    expect(allowed("optional")).toEqual([true, true, false, false]);
    expect(allowed("open")).toEqual([false, true, true, false]);
  });
});
