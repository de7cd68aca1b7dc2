import type { Path } from "../base/errors.ts";
import type { Shape } from "../base/shape.ts";
import type { Model } from "./model.ts";

/** Creates the models for one prefix of `provider:id`. */
export type Provider<Options> = {
  /** The options that it takes beside `id`. */
  options: Readonly<Record<string, Shape>>;
  /** A sentence added to the fault for any other option. */
  unknownOptionHint?: string;
  /** Checks what is too slow for `create`, and needs no keys. Rejects with a `DefinitionError` at `path`. */
  verify?(options: Options, path: Path): Promise<void>;
  /** `name` is the part after the colon. Sends nothing. Throws a `DefinitionError` for a missing key or package. */
  create(name: string, options: Options & { id: string }, path: Path): Model;
};
