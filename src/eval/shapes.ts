// Validators that files of cases and files of rule tests share.
import { type Fault, formatPath, type Path } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import * as shape from "../base/shape.ts";
import { didYouMean } from "../base/text.ts";

export const words = shape.kind("text that is not blank", (value) => typeof value === "string" && value.trim() !== "");

/** `long` for an object, and `short` for anything else. */
export function either(short: shape.Shape, long: shape.Shape): shape.Shape {
  return (value, path) => (isObject(value) ? long : short)(value, path);
}

/** One of `names`. `noun` says what they are the names of. */
export function knownName(names: readonly string[], noun: string): shape.Shape {
  return (name, path) => {
    if (typeof name !== "string") return shape.text(name, path);
    return names.includes(name) ? [] : [{ path, message: `There is no ${noun} "${name}".${didYouMean(name, names)}` }];
  };
}

/** An object whose keys fit `key`, and whose values fit `item`. */
export function keyedBy(key: shape.Shape, item: shape.Shape): shape.Shape {
  return (value, path) => [
    ...Object.keys(isObject(value) ? value : {})
      .flatMap((name) => key(name, [...path, name]))
      .map((fault) => ({ ...fault, atKey: true })),
    ...shape.recordOf(item)(value, path),
  ];
}

/** `path` is that of the list. */
export function repeatedNames(items: readonly { name: string }[], path: Path, noun: string): Fault[] {
  const firsts = new Map(items.map(({ name }, i) => [name, i] as const).reverse());
  return items.flatMap(({ name }, i) => {
    const first = firsts.get(name) as number;
    const message = `has the same name as ${formatPath([...path, first])}. Give each ${noun} a "name" of its own.`;
    return first === i ? [] : [{ path: [...path, i, "name"], message }];
  });
}
