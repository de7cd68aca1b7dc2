// What a form is made of. Libraries nest one another's parts, so a part is read alike in whichever message it stands.
import type { JsonObject } from "../../base/json.ts";
import type { Policy } from "../../check/policy.ts";
import type { Attachment } from "../../log/messages.ts";
import type { Field } from "../../models/server/field.ts";
import type { ItemReader } from "../../models/server/responses/items.ts";
import type { Content } from "../../models/server/transcript.ts";
import type { LogTranscript } from "./log-transcript.ts";

export type Role = "system" | "user" | "assistant" | "tool";

export type CallPiece = { type: "call"; source: Field; id?: string; name: string; args: unknown };
export type ResultPiece = {
  type: "result";
  source: Field;
  id?: string;
  name?: string;
  content: Content;
  isError?: boolean;
};

/** What a part holds, in no form's words. A `step` begins another reply within one message. */
export type Piece =
  | { type: "text" | "reasoning" | "document"; text: string }
  | { type: "media"; attachment?: Attachment }
  | { type: "step" }
  | CallPiece
  | ResultPiece;

/** A reader refuses what it cannot read with `Field.refuse`. That is reported, and the next part or turn is read. */
export type Form = {
  /** Absent if the form's messages are a `role` with `content` or `parts`. */
  turns?: { has(value: JsonObject): boolean; read(turn: Field, reader: Reader): void };
  /** Gives nothing for a part of another form. `type` is the part's, or "" if it has none. */
  readPart?(part: Field, type: string, reader: Reader): Piece[] | undefined;
};

/** What forms are given to read with. */
export type Reader = {
  readonly policy: Policy;
  readonly transcript: LogTranscript;
  /** The gateway's reader of Responses items, which writes to `transcript`. */
  readonly items: ItemReader;
  /** The turns before and after the one that is being read. */
  readonly previous: unknown;
  readonly next: unknown;
  /** Reads a turn in any form. */
  readTurn(turn: Field): void;
  /** Reads text, a part or a list of parts, in any form. */
  readParts(content: Field): Piece[];
};
