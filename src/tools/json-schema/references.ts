// Finds what a schema's references point to. Only the schema itself is searched: nothing is ever fetched.
import type { Path } from "../../base/errors.ts";
import { isObject, type JsonSchema } from "../../base/json.ts";
import { childAt, pointerKeys, subschemas } from "../../base/json-schema.ts";

/** A schema with an `$id`, or the root. References within it are relative to its URI. */
type Resource = { uri: string; root: JsonSchema; dynamicAnchors: Map<string, JsonSchema> };

/** The dynamic anchors that were met on the way to a schema. The outermost of each name counts. */
export type Scope = ReadonlyMap<string, JsonSchema>;

export type ReferenceRules = {
  /** Draft 4 writes `id` for `$id`. */
  plainId: boolean;
  /** Up to draft 7, whatever stands beside a `$ref` has no effect. */
  refIsAlone: boolean;
};

/** Stands for the schema's own address, against which a relative `$id` is resolved. */
const BASE_URI = "schema://local/";
/** `$recursiveAnchor`, of draft 2019-09, is a dynamic anchor with no name. */
const UNNAMED = "";

export class References {
  readonly #rules: ReferenceRules;
  readonly #root: JsonSchema;
  readonly #byUri = new Map<string, JsonSchema>();
  readonly #places = new Map<unknown, { resource: Resource; path: Path }>();

  constructor(root: JsonSchema, rules: ReferenceRules) {
    this.#rules = rules;
    this.#root = root;
    this.#byUri.set(BASE_URI, root);
    this.#index(root, [], { uri: BASE_URI, root, dynamicAnchors: new Map() });
  }

  /** Where a schema stands in the original. */
  pathOf(schema: unknown): Path | undefined {
    return this.#places.get(schema)?.path;
  }

  /** The scope within `schema`. */
  enter(schema: JsonSchema, scope: Scope): Scope {
    const anchors = this.#places.get(schema)?.resource.dynamicAnchors ?? scope;
    return [...anchors.keys()].every((name) => scope.has(name)) ? scope : new Map([...anchors, ...scope]);
  }

  /** What a reference in `schema` points to, or `undefined`. Only a dynamic one is given a `scope`. */
  resolve(schema: JsonSchema, ref: string, scope?: Scope): unknown {
    const address = parse(ref, this.#places.get(schema)?.resource.uri ?? BASE_URI);
    if (!address) return undefined;
    const { uri, fragment } = address;
    if (fragment.startsWith("/")) {
      // Generators give a definition an id, and still write its pointers from the root.
      return (
        this.#follow(this.#byUri.get(uri), fragment) ??
        (ref.startsWith("#") ? this.#follow(this.#root, fragment) : undefined)
      );
    }
    const target = this.#byUri.get(fragment ? `${uri}#${fragment}` : uri);
    return (target && dynamicAnchorOf(target) === fragment && scope?.get(fragment)) || target;
  }

  /** A pointer may lead into a keyword that is not known, such as `components`. What it finds there is indexed now. */
  #follow(root: JsonSchema | undefined, pointer: string): unknown {
    const [keys, start] = [pointerKeys(pointer), this.#places.get(root)];
    const target = keys.reduce<unknown>(childAt, root);
    if (start && !this.#places.has(target)) this.#index(target, [...start.path, ...keys], start.resource);
    return target;
  }

  #index(schema: unknown, path: Path, outer: Resource): void {
    if (!isObject(schema)) return;
    const { plainId, refIsAlone } = this.#rules;
    const id = refIsAlone && "$ref" in schema ? undefined : (schema.$id ?? (plainId ? schema.id : undefined));
    const address = typeof id === "string" ? parse(id, outer.uri) : undefined;
    const isResource = address && address.uri !== outer.uri;
    const resource = isResource ? { uri: address.uri, root: schema, dynamicAnchors: new Map() } : outer;
    if (isResource) this.#byUri.set(resource.uri, schema);
    for (const name of [address?.fragment, schema.$anchor, schema.$dynamicAnchor]) {
      if (name && typeof name === "string") this.#byUri.set(`${resource.uri}#${name}`, schema);
    }
    const anchor = dynamicAnchorOf(schema);
    if (anchor || (anchor === UNNAMED && schema === resource.root)) resource.dynamicAnchors.set(anchor, schema);

    this.#places.set(schema, { resource, path });
    for (const [at, child] of subschemas(schema)) this.#index(child, [...path, ...at], resource);
    for (const [name, child] of Object.entries(isObject(schema.dependencies) ? schema.dependencies : {})) {
      this.#index(child, [...path, "dependencies", name], resource);
    }
  }
}

function dynamicAnchorOf({ $dynamicAnchor, $recursiveAnchor }: JsonSchema): string | undefined {
  return typeof $dynamicAnchor === "string" ? $dynamicAnchor : $recursiveAnchor === true ? UNNAMED : undefined;
}

function parse(reference: string, base: string): { uri: string; fragment: string } | undefined {
  const [address = "", fragment = ""] = reference.split(/#(.*)/s);
  try {
    return { uri: address ? new URL(address, base).href : base, fragment: decodeURIComponent(fragment) };
  } catch {
    return undefined;
  }
}
