// Reads a value as Python's `str` and `repr` write it, which is how several Python clients send a tool's result.
import { type Json, MAX_NESTING, parseExact } from "../base/json.ts";

const SPACE = /\s*/y;
const STRING = /b?(?:'[^'\\\n]*(?:\\.[^'\\\n]*)*'|"[^"\\\n]*(?:\\.[^"\\\n]*)*")/y;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?/y;
const CONSTANT = /(?:None|True|False)\b/y;
const FIELD = /[A-Za-z_]\w*=/y;
const CONSTRUCTOR = /[A-Za-z_][\w.]*\(/y;
/** `<Status.PAID: 'paid'>`, up to its value. */
const ENUM_MEMBER = /<[\w.]+: /y;
/** What has no JSON form, such as `nan` or `<class 'list'>`. */
const OPAQUE = /(?:nan|-?inf)\b|<[^<>\n]{1,300}>/y;
const UTC = /datetime\.timezone\.utc|TzInfo\((?:UTC|0)\)/y;
const ESCAPE = /\\(x[\da-f]{2}|u[\da-f]{4}|U00(?:0[\da-f]|10)[\da-f]{4}|.)/g;

const CONSTANTS: Record<string, Json> = { None: null, True: true, False: false };
const ESCAPED: Record<string, string> = { n: "\n", r: "\r", t: "\t" };

class NotPython extends Error {}

/**
 * Dicts, dataclasses and Pydantic models become objects, and lists, tuples and sets become lists. A `Decimal` is a number,
 * an enum member its value, and a date or a time its ISO form.
 * Anything else within those stays as its text. Gives nothing unless the whole text is one such value.
 */
export function parseRepr(text: string): Json | undefined {
  try {
    return new Reader(text).whole();
  } catch (error) {
    // A string of many megabytes can overflow the stack of the regular expression.
    if (error instanceof NotPython || error instanceof RangeError) return undefined;
    throw error;
  }
}

class Reader {
  readonly #text: string;
  #at = 0;

  constructor(text: string) {
    this.#text = text.trim();
  }

  /** `str` writes a Pydantic model as its fields alone: `id='A' total=40`. */
  whole(): Json {
    const fields: [string, Json][] = [];
    for (let name = this.#take(FIELD); name; name = this.#take(FIELD)) fields.push([name.slice(0, -1), this.#value(1)]);
    const value = fields.length > 0 ? Object.fromEntries(fields) : this.#value(0);
    return this.#at === this.#text.length ? value : fail();
  }

  #value(depth: number): Json {
    if (depth > MAX_NESTING) fail();
    if (this.#skip("[")) return this.#list("]", () => this.#value(depth + 1));
    if (this.#skip("(")) return this.#list(")", () => this.#value(depth + 1));
    if (this.#skip("{")) return this.#dictOrSet(depth + 1);
    const string = this.#take(STRING);
    if (string) return string.slice(string.startsWith("b") ? 2 : 1, -1).replace(ESCAPE, unescaped);
    const number = this.#take(NUMBER);
    if (number) return parseExact(number) ?? fail();
    const constant = this.#take(CONSTANT);
    if (constant) return CONSTANTS[constant] ?? null;
    if (this.#take(ENUM_MEMBER)) return this.#list(">", () => this.#value(depth + 1))[0] ?? null;
    const start = this.#at;
    const value = this.#take(OPAQUE)
      ? undefined
      : this.#instance((this.#take(CONSTRUCTOR) ?? fail()).slice(0, -1), depth);
    return value ?? (depth > 0 ? this.#text.slice(start, this.#at) : fail());
  }

  #dictOrSet(depth: number): Json {
    const items = this.#list("}", (): Json[] => {
      const key = this.#value(depth);
      return this.#skip(":") ? [typeof key === "string" ? key : JSON.stringify(key), this.#value(depth)] : [key];
    });
    if (items.every((item) => item.length === 2)) return Object.fromEntries(items);
    return items.every((item) => item.length === 1) ? items.flat() : fail();
  }

  #instance(name: string, depth: number): Json | undefined {
    const positional: Json[] = [];
    const named: [string, Json][] = [];
    this.#list(")", () => {
      const field = this.#take(FIELD)?.slice(0, -1);
      const value = field === "tzinfo" && this.#take(UTC) ? "Z" : this.#value(depth + 1);
      return field ? named.push([field, value]) : positional.push(value);
    });
    const fields = Object.fromEntries(named);
    const [first] = positional;
    if (first === undefined) return named.length > 0 ? fields : name === "set" ? [] : undefined;
    if (name === "Decimal") return parseExact(`${first}`);
    if (name === "datetime.date" || name === "datetime.datetime") return isoForm(positional, fields.tzinfo);
    // Such as UUID('...') or np.float64(1.5). Only within a value, since `print('x')` is none.
    return positional.length === 1 && named.length === 0 && depth > 0 ? first : undefined;
  }

  #list<T>(close: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.#skip(close)) {
      items.push(item());
      if (!this.#skip(",") && !this.#text.startsWith(close, this.#at)) fail();
    }
    return items;
  }

  #skip(mark: string): boolean {
    this.#match(SPACE);
    const isNext = this.#text.startsWith(mark, this.#at);
    if (isNext) this.#at += mark.length;
    return isNext;
  }

  #take(token: RegExp): string | undefined {
    this.#match(SPACE);
    return this.#match(token);
  }

  #match(token: RegExp): string | undefined {
    token.lastIndex = this.#at;
    const [found] = token.exec(this.#text) ?? [];
    this.#at += found?.length ?? 0;
    return found;
  }
}

function fail(): never {
  throw new NotPython();
}

function unescaped(_escape: string, code: string): string {
  return code.length > 1 ? String.fromCodePoint(Number.parseInt(code.slice(1), 16)) : (ESCAPED[code] ?? code);
}

/** A time with no zone stays without one. A zone other than UTC is not read. */
function isoForm(
  [year, month, day, hour, minute, second = 0, micros]: readonly Json[],
  zone: Json = "",
): string | undefined {
  if (zone !== "" && zone !== "Z") return undefined;
  const pad = (part: Json | undefined, width = 2): string => `${part}`.padStart(width, "0");
  const date = `${pad(year, 4)}-${pad(month)}-${pad(day)}`;
  if (hour === undefined) return date;
  return `${date}T${pad(hour)}:${pad(minute)}:${pad(second)}${micros ? `.${pad(micros, 6)}` : ""}${zone}`;
}
