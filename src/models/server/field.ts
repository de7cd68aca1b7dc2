import { formatPath } from "../../base/errors.ts";
import { isObject, type JsonObject } from "../../base/json.ts";
import { RequestError } from "./request-error.ts";

/** A value in a client's JSON together with its path, which errors name. `null` counts as absent. */
export class Field {
  readonly value: unknown;
  readonly key: string | number;
  readonly #parent: Field | undefined;

  constructor(value: unknown, parent?: Field, key: string | number = "") {
    this.value = value ?? undefined;
    this.#parent = parent;
    this.key = key;
  }

  /** This field if it is present, for use with `?.`. */
  get given(): Field | undefined {
    return this.value === undefined ? undefined : this;
  }

  /** Where this field is, as `messages[0].role`. */
  get path(): string {
    return formatPath(this.#path());
  }

  /** A member of this object. Members of an absent object are absent. */
  at(key: string): Field {
    return new Field(this.given?.object()[key], this, key);
  }

  /** The first of these members that is present, for one that has several spellings. */
  atAny(key: string, ...others: readonly string[]): Field {
    const object = this.given?.object() ?? {};
    return this.at([key, ...others].find((each) => (object[each] ?? undefined) !== undefined) ?? key);
  }

  /** A field in the same place, with another value. */
  with(value: unknown): Field {
    return new Field(value, this.#parent, this.key);
  }

  /** The members that are present, other than those named. */
  except(keys: readonly string[]): Field[] {
    return Object.keys(this.object()).flatMap((key) => (keys.includes(key) ? [] : (this.at(key).given ?? [])));
  }

  /** The items of this list. An absent list has none. */
  items(): Field[] {
    if (this.value === undefined) return [];
    if (!Array.isArray(this.value)) this.#expected("a list");
    return this.value.map((item, i) => new Field(item, this, i));
  }

  object(): JsonObject {
    return isObject(this.value) ? (this.value as JsonObject) : this.#expected("an object");
  }

  text(): string {
    return typeof this.value === "string" ? this.value : this.#expected("a string");
  }

  flag(): boolean {
    return typeof this.value === "boolean" ? this.value : this.#expected("true or false");
  }

  number(least: number, most: number): number {
    const { value } = this;
    if (typeof value === "number" && value >= least && value <= most) return value;
    return this.#expected(`a number from ${least} to ${most}`);
  }

  whole(least: number): number {
    const { value } = this;
    if (typeof value === "number" && Number.isInteger(value) && value >= least) return value;
    return this.#expected(`a whole number, ${least} or more`);
  }

  oneOf<const T extends string>(...choices: readonly T[]): T {
    return choices.includes(this.value as T) ? (this.value as T) : this.#expected(`one of ${choices.join(", ")}`);
  }

  refuse(problem: string, details: { code?: string; status?: number } = {}): never {
    const param = this.path || undefined;
    throw new RequestError(`${param ?? "The body"}: ${problem}`, { ...details, param });
  }

  #expected(kind: string): never {
    return this.refuse(this.value === undefined ? `is required, and must be ${kind}.` : `must be ${kind}.`);
  }

  #path(): (string | number)[] {
    return this.#parent ? [...this.#parent.#path(), this.key] : [];
  }
}
