// Schemas in the forms of every draft, some of them faulty, each with a value that is valid by construction.
import fc from "fast-check";

type Pair = { schema: unknown; value: unknown };

const pair = (schema: unknown, value: unknown): Pair => ({ schema, value });
const text = (more: object, value = "ab") => pair({ type: "string", ...more }, value);

const leaf = fc.constantFrom(
  pair(true, 1),
  pair({}, [null]),
  pair({ type: ["string", "integer", "null"], minimum: 1 }, 2),
  pair({ type: "integer", enum: [1, 2], nullable: true }, null),
  pair({ enum: ["a", 1, null] }, 1),
  pair({ const: "a" }, "a"),
  pair({ const: false }, false),
  pair({ type: "number", minimum: 0, exclusiveMinimum: true, multipleOf: 0.01 }, 0.07),
  pair({ type: "NUMBER", exclusiveMaximum: 5, example: 1, "x-unit": { id: "#" } }, 4),
  pair({ type: "array" }, [1]),
  pair({ type: "object" }, { any: 1 }),
  pair({ $ref: "#/definitions/Tree" }, { kids: [{ kids: [] }] }),
  pair({ $ref: "#word", description: "A word" }, "ab"),
  pair({ $ref: "#/definitions/Gone" }, 1),
  pair({ $ref: "https://example.invalid/schema" }, 1),
  pair({ type: "int", minimum: "low" }, 1),
  text({ format: "uri", maxLength: 5000 }, "https://example.invalid/"),
  ...["^ab$", "^(?!x)", "(?<=a)b", "^\\p{L}+$", "^[\\w-.]+$", "^a\\-?b", "^(?<n>a)b", "(?i)AB"].map((pattern) =>
    text({ pattern }),
  ),
  text({ not: { pattern: "^(?!a)" } }),
  pair({ oneOf: [{ pattern: "^(?=a)" }, { pattern: "^(?=x)" }] }, "ab"),
);

const name = fc.constantFrom("a", "b", "type", "properties", "$ref", "$filter", "page[size]", "城市", "n".repeat(70));

function objectOf(member: fc.Arbitrary<Pair>): fc.Arbitrary<Pair> {
  const members = fc.uniqueArray(fc.tuple(name, member, fc.boolean()), {
    selector: ([key]) => key,
    minLength: 1,
    maxLength: 3,
  });
  const more = fc.constantFrom(
    {},
    { additionalProperties: false },
    { unevaluatedProperties: false },
    { minProperties: 1 },
    { dependencies: { z: ["y"] } },
  );
  return fc.tuple(members, more).map(([members, more]) =>
    pair(
      {
        type: "object",
        properties: Object.fromEntries(members.map(([key, { schema }]) => [key, schema])),
        required: members.flatMap(([key, , isRequired]) => (isRequired ? key : [])),
        ...more,
      },
      Object.fromEntries(members.map(([key, { value }]) => [key, value])),
    ),
  );
}

const WRAPPERS: ((a: Pair, b: Pair) => Pair)[] = [
  (a) => pair({ type: "array", items: a.schema, uniqueItems: true }, [a.value]),
  (a, b) => pair({ type: "array", items: [a.schema, b.schema], additionalItems: false }, [a.value, b.value]),
  (a, b) => pair({ type: "array", prefixItems: [a.schema], items: b.schema }, [a.value, b.value]),
  (a) => pair({ type: "array", contains: a.schema, maxContains: 1 }, [a.value]),
  (a) => pair({ type: "object", propertyNames: { type: "string" }, additionalProperties: a.schema }, { k: a.value }),
  (a) =>
    pair({ type: "object", patternProperties: { "^(?=k)": a.schema }, additionalProperties: false }, { k: a.value }),
  (a, b) => pair({ anyOf: [a.schema, b.schema] }, b.value),
  (a) => pair({ oneOf: [a.schema, { const: "never" }] }, a.value),
  (a) => pair({ allOf: [a.schema, { description: "Also" }], nullable: true }, a.value),
  (a) => pair({ if: { const: "never" }, else: a.schema }, a.value),
];

const { any } = fc.letrec((tie) => ({
  any: fc.oneof(
    { maxDepth: 2 },
    leaf,
    leaf,
    objectOf(tie("any")),
    fc.tuple(fc.constantFrom(...WRAPPERS), tie("any"), tie("any")).map(([wrap, a, b]) => wrap(a, b)),
  ),
}));

const definitions = {
  Tree: { type: "object", properties: { kids: { type: "array", items: { $ref: "#/definitions/Tree" } } } },
  Word: { $id: "#word", type: "string" },
};

const ROOTS: ((schema: object) => object)[] = [
  (schema) => schema,
  (schema) => ({ $schema: "http://json-schema.org/draft-07/schema#", ...schema }),
  (schema) => ({ $ref: "#/$defs/Input", $defs: { Input: schema } }),
  (schema) => ({ anyOf: [schema, { type: "object", properties: { other: { type: "string" } }, required: ["other"] }] }),
  (schema) => ({ allOf: [schema], not: { required: ["never"] } }),
];

export const inputs = fc
  .tuple(objectOf(any), fc.constantFrom(...ROOTS))
  .map(([{ schema, value }, root]) => pair({ ...root(schema), definitions }, value));

const keyword = fc.constantFrom(
  ...`type enum const default required properties patternProperties additionalProperties items prefixItems additionalItems
  anyOf oneOf allOf not if else $ref $id id $defs definitions $anchor $dynamicRef $dynamicAnchor $schema nullable pattern format
  minimum exclusiveMinimum maxItems multipleOf dependencies dependentRequired description examples __proto__ toString`.split(
    /\s+/,
  ),
);
const word = fc.constantFrom(
  "object",
  "array",
  "string",
  "#",
  "#/$defs/type",
  "#/items",
  "#a",
  "a",
  "(",
  "",
  0,
  -1,
  1.5,
  true,
  false,
  null,
);

/** Keywords with any values at all. */
export const { nonsense } = fc.letrec((tie) => ({
  nonsense: fc.dictionary(keyword, tie("value"), { minKeys: 1, maxKeys: 5 }),
  value: fc.oneof({ maxDepth: 3 }, word, word, tie("nonsense"), fc.array(tie("value"), { maxLength: 3 })),
}));
