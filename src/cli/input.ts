// What a command is given besides its file: text, JSON and attachments.
import { readFile } from "node:fs/promises";
import { basename, extname } from "node:path";
import { text } from "node:stream/consumers";
import { unreadable } from "../agent-file/read.ts";
import { type Json, parseExact } from "../base/json.ts";
import type { Attachment } from "../log/messages.ts";
import { usageError } from "./exit.ts";

/** Returns the argument. If it is absent or "-", reads standard input and drops the final line ending. */
export async function readInput(argument: string | undefined): Promise<string> {
  const fromStdin = argument === "-" || (argument === undefined && !process.stdin.isTTY);
  const input = fromStdin ? (await text(process.stdin)).replaceAll("\r\n", "\n").replace(/\n$/, "") : argument;
  if (input?.trim()) return input;
  throw usageError(
    'There is no input. Give it after the file, or on standard input. For a conversation, use "bylaw chat".',
  );
}

export function parseJsonOption(flag: string, value: string): Json {
  const parsed = parseExact(value);
  if (parsed !== undefined) return parsed;
  throw usageError(
    `${flag} needs JSON, such as '{"key": "value"}'. Put it in single quotes, and its strings in double quotes.`,
  );
}

const MEDIA_TYPES: Readonly<Record<string, string>> = {
  ".png": "image/png",
  ".jpg": "image/jpeg",
  ".jpeg": "image/jpeg",
  ".gif": "image/gif",
  ".webp": "image/webp",
  ".pdf": "application/pdf",
};

export async function readAttachment(path: string): Promise<Attachment> {
  const mediaType = MEDIA_TYPES[extname(path).toLowerCase()];
  if (!mediaType)
    throw usageError(
      `Cannot attach ${path}: only ${Object.keys(MEDIA_TYPES).join(", ")} files can be. Text can go in the input.`,
    );
  try {
    return { mediaType, data: await readFile(path, "base64"), name: basename(path) };
  } catch (error) {
    throw unreadable(path, error);
  }
}
