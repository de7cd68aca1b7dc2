import type { Path } from "../base/errors.ts";
import type { Shape } from "../base/shape.ts";
import type { Model } from "./model.ts";

/** Creates the models for one prefix of `provider:id`. */
export type Provider<Options> = {
  /** The options that it takes beside `id`. */
  options: Readonly<Record<string, Shape>>;
  /** `name` is the part after the colon. Does no I/O, and throws a `DefinitionError` at `path` for a missing key. */
  create(name: string, options: Options & { id: string }, path: Path): Model;
};
