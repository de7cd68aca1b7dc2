// JSON.parse rounds a 64-bit id. In structured content, such an integer becomes a string of its digits instead.

import {
  deeperThan,
  findInexactInteger,
  isObject,
  type Json,
  type JsonSchema,
  parseExact,
  tryParse,
} from "../../base/json.ts";
import { MAX_SCHEMA_NESTING } from "../json-schema/third-party.ts";

/** A message, or `undefined` if it is not JSON. Numbers elsewhere in it, such as a schema's bounds, stay numbers. */
export function parseMessage(text: string): Json | undefined {
  const message = tryParse(text);
  const isStructured = isObject(message) && isObject(message.result) && "structuredContent" in message.result;
  return isStructured ? parseExact(text) : message;
}

/** Quotes the big integers in a message's structured content, so that `JSON.parse` cannot round them. */
export function quoteBigIntegers(text: string): string {
  return findInexactInteger(text) ? (JSON.stringify(parseMessage(text)) ?? text) : text;
}

const QUOTED_INTEGER = "^-?\\d{16,}$";

/** Widens an output schema to accept quoted big integers wherever it accepts numbers. */
export function allowQuotedIntegers(schema: JsonSchema): JsonSchema {
  if (deeperThan(schema as Json, MAX_SCHEMA_NESTING)) return schema;
  return JSON.parse(JSON.stringify(schema), (_key, node: unknown) => {
    if (!isObject(node)) return node;
    // Digits that were a string all along would now fit two branches.
    if (Array.isArray(node.oneOf) && node.oneOf.some((branch) => branch?.pattern === QUOTED_INTEGER)) {
      return { anyOf: node.oneOf, ...node, oneOf: undefined };
    }
    const types = [node.type].flat();
    const needsWidening = (types.includes("integer") || types.includes("number")) && !types.includes("string");
    return needsWidening ? { ...node, type: [...types, "string"], pattern: QUOTED_INTEGER } : node;
  });
}
