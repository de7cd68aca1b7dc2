// Reads a JSON Schema of any draft into the one form that the validator, the rules and the providers' codecs know:
// valid draft 2020-12, in which every reference is "#" or "#/$defs/NAME".
import type { Fault, Path } from "../../base/errors.ts";
import { isObject, type JsonSchema } from "../../base/json.ts";
import { type Keywords, SUBSCHEMAS, withoutNegations } from "../../base/json-schema.ts";
import { abbreviate } from "../../base/text.ts";
import { VALUES } from "./keywords.ts";
import { cutLoops } from "./loops.ts";
import { orNull, withoutOlderForms } from "./older-forms.ts";
import { readPattern } from "./pattern.ts";
import { type ReferenceRules, References, type Scope } from "./references.ts";

/** `schema` leaves out each part that has a fault. It then accepts more than the original, and never less. */
export type Reading = { schema: JsonSchema; faults: Fault[] };

/** A reference's target is written out once for each dynamic scope, so a small schema can ask for very many. */
const MAX_SUBSCHEMAS = 100_000;

/** They serve only to resolve references, or say nothing about a value. */
const RESOLVED =
  /^(\$(schema|id|anchor|dynamicAnchor|recursiveAnchor|vocabulary|defs)|id|definitions|nullable|contentSchema)$/;
const REFERENCES = ["$ref", "$dynamicRef", "$recursiveRef"];
const NOTES = ["title", "description", "default"];

type Definition = { name: string; source: unknown; scope: Scope; path: Path };

export function readSchema(source: JsonSchema, rules: ReferenceRules = { plainId: true, refIsAlone: false }): Reading {
  return new Reader(source, rules).read();
}

class Reader {
  readonly #root: JsonSchema;
  readonly #rules: ReferenceRules;
  readonly #references: References;
  readonly #rootScope: Scope;
  readonly #faults: Fault[] = [];
  /** The schemas that were read with a fault in them. */
  readonly #loosened: JsonSchema[] = [];
  /** By the place of the target and of each anchor in its scope. Definitions that nothing refers to are left out. */
  readonly #definitions = new Map<string, Definition>();
  readonly #names = new Set<string>();
  #budget = MAX_SUBSCHEMAS;

  constructor(root: JsonSchema, rules: ReferenceRules) {
    this.#root = root;
    this.#rules = rules;
    this.#references = new References(root, rules);
    this.#rootScope = this.#references.enter(root, new Map());
  }

  read(): Reading {
    const schema = this.#object(this.#root, [], this.#rootScope);
    const $defs = new Map<string, Keywords>();
    // Reading a definition adds those that it refers to, and this loop goes on to them.
    for (const { name, source, path, scope } of this.#definitions.values()) {
      const definition = this.#subschema(source, path, scope);
      $defs.set(name, isObject(definition) ? definition : definition ? {} : { not: {} });
    }
    if (this.#budget < 0)
      return { schema: {}, faults: [{ path: [], message: `has over ${MAX_SUBSCHEMAS} subschemas.` }] };
    if ($defs.size > 0) schema.$defs = Object.fromEntries($defs);
    const cuts = cutLoops(schema);
    const faults = [...this.#faults, ...cuts.values()];
    return {
      schema: faults.length > 0 ? withoutNegations(schema, [...this.#loosened, ...cuts.keys()]) : schema,
      faults,
    };
  }

  #subschema(source: unknown, path: Path, scope: Scope): Keywords | boolean {
    if (typeof source === "boolean" || this.#budget-- <= 0) return source !== false;
    if (isObject(source)) return this.#object(source, this.#references.pathOf(source) ?? path, scope);
    // PHP writes an empty object as an empty list.
    if (isEmptyList(source)) return {};
    this.#fault(path, 'must be a schema, such as { "type": "string" }.');
    const anything = {};
    this.#loosened.push(anything);
    return anything;
  }

  #object(source: JsonSchema, path: Path, outer: Scope): Keywords {
    const faultsBefore = this.#faults.length;
    const scope = this.#references.enter(source, outer);
    const isAlone = this.#rules.refIsAlone && "$ref" in source;
    const entries = Object.entries(withoutOlderForms(source))
      .filter(([keyword]) => !isAlone || NOTES.includes(keyword))
      .map(([keyword, value]) => [keyword, this.#keyword(keyword, value, [...path, keyword], scope)]);
    const schema: Keywords = Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    // It would now apply to the properties that an unreadable pattern or list was meant for.
    if (this.#lostProperties(source, schema)) delete schema.additionalProperties;

    const [ref, ...more] = REFERENCES.flatMap((keyword) => this.#reference(source, keyword, path, scope) ?? []);
    if (ref) schema.$ref = ref;
    if (more.length > 0) schema.allOf = [schema.allOf ?? [], more.map(($ref) => ({ $ref }))].flat();
    const read = source.nullable === true ? orNull(schema) : schema;
    if (this.#faults.length > faultsBefore) this.#loosened.push(read);
    return read;
  }

  #lostProperties(source: JsonSchema, schema: JsonSchema): boolean {
    const count = (map: unknown): number => Object.keys(map ?? {}).length;
    return ["properties", "patternProperties"].some((keyword) => count(schema[keyword]) < count(source[keyword]));
  }

  /** The keyword's value, or `undefined` to leave it out. */
  #keyword(keyword: string, value: unknown, path: Path, scope: Scope): unknown {
    // Go and Python write null for a keyword that is not set.
    const isUnset = value === undefined || (value === null && keyword !== "const" && keyword !== "default");
    if (isUnset || RESOLVED.test(keyword) || REFERENCES.includes(keyword)) return undefined;
    switch (SUBSCHEMAS.get(keyword)) {
      case "one":
        return this.#subschema(value, path, scope);
      case "list":
        if (!Array.isArray(value)) return this.#fault(path, "must be a list.");
        return value.length > 0 ? value.map((each, i) => this.#subschema(each, [...path, i], scope)) : undefined;
      case "map":
        if (!isObject(value) && !isEmptyList(value)) return this.#fault(path, "must be an object.");
        return Object.fromEntries(
          Object.entries(value).flatMap(([key, each]) => this.#member(keyword, key, each, path, scope)),
        );
      default:
        return this.#value(keyword, value, path);
    }
  }

  #member(keyword: string, key: string, value: unknown, path: Path, scope: Scope): [string, unknown][] {
    const name = keyword === "patternProperties" ? readPattern(key) : key;
    if (name === undefined) this.#fault(path, `"${abbreviate(key, 80)}" ${VALUES.get("pattern")?.fault}`);
    return name === undefined ? [] : [[name, this.#subschema(value, [...path, key], scope)]];
  }

  #value(keyword: string, value: unknown, path: Path): unknown {
    const known = VALUES.get(keyword);
    // An unknown keyword may be a note for the model. One that holds objects could be taken for a schema.
    if (!known) return [value].flat().some((each) => typeof each === "object") ? undefined : value;
    const read = known.read(value);
    return read === undefined && known.fault ? this.#fault(path, known.fault) : read;
  }

  #reference(source: JsonSchema, keyword: string, from: Path, outer: Scope): string | undefined {
    const ref = source[keyword];
    if (ref === undefined || ref === null) return undefined;
    if (typeof ref !== "string") return this.#fault([...from, keyword], "must be a string.");
    const target = this.#references.resolve(source, ref, keyword === "$ref" ? undefined : outer);
    if (!isObject(target) && typeof target !== "boolean") {
      const why = ref.startsWith("#") ? "points to nothing." : "is outside the schema, and is never fetched.";
      return this.#fault([...from, keyword], `"${abbreviate(ref, 200)}" ${why}`);
    }
    const scope = isObject(target) ? this.#references.enter(target, outer) : outer;
    if (target === this.#root && scope.size === this.#rootScope.size) return "#";
    const path = this.#references.pathOf(target) ?? [String(target)];
    const key = JSON.stringify([path, [...scope].map(([name, anchor]) => [name, this.#references.pathOf(anchor)])]);
    const definition = this.#definitions.get(key) ?? { name: this.#nameFor(path), source: target, scope, path };
    this.#definitions.set(key, definition);
    return `#/$defs/${definition.name}`;
  }

  /** Unique, and with no character that a pointer would have to escape. */
  #nameFor(path: Path): string {
    let name = String(path.at(-1) ?? "").replace(/[^\w.-]/g, "_") || "root";
    while (this.#names.has(name)) name += `_${this.#names.size}`;
    this.#names.add(name);
    return name;
  }

  #fault(path: Path, message: string): undefined {
    this.#faults.push({ path, message });
  }
}

function isEmptyList(value: unknown): value is [] {
  return Array.isArray(value) && value.length === 0;
}
