// Finds the tool definitions in a `schemas` file: a list, a request's body, or a saved reply to MCP's `tools/list`.
import { describeFault, type Fault, type Path } from "../base/errors.ts";
import { isObject, tryParse } from "../base/json.ts";
import { listOf, type Shape } from "../base/shape.ts";
import { type DataFile, readDataFile } from "./document.ts";
import { readText } from "./read.ts";

/** A capture of a session has a JSON-RPC message on each line, bare or as an event's data. It is read as their list. */
export async function readDefinitionsFile(file: string): Promise<DataFile> {
  const messages = (await readText(file)).split("\n").flatMap((text, i) => {
    const message = tryParse(text.replace(/^data:/, ""));
    return isMessage(message) ? [{ message, line: i + 1 }] : [];
  });
  const whole = messages.length > 0 ? await readDataFile(file).catch(() => undefined) : await readDataFile(file);
  // Lines that are messages may also be the items of an ordinary JSON list.
  if (whole && (messages.length === 0 || Array.isArray(whole.value))) return whole;
  return {
    value: messages.map(({ message }) => message),
    locate({ path: [index, ...path], message: what }, message = describeFault({ path, message: what })) {
      return { file, line: messages[Number(index)]?.line ?? 1, column: 1, message };
    },
  };
}

/** Applies `definition` to each tool definition in `value`, whatever it is wrapped in. */
export function eachDefinition(definition: Shape): Shape {
  const inReply: Shape = (reply, path) => {
    if (isObject(reply) && isObject(reply.error) && !reply.result) {
      return [{ path: [...path, "error"], message: `The server answered with an error: ${reply.error.message}` }];
    }
    return isObject(reply) && reply.result ? inside(reply.result, [...path, "result"]) : noTools(path);
  };
  const inside: Shape = (value, path) => {
    if (Array.isArray(value) && value.some(isMessage)) {
      // The other messages of a session, such as its handshake, are passed over.
      const isListing = (each: unknown): boolean => isObject(each) && isObject(each.result) && "tools" in each.result;
      if (value.some(isListing)) return listOf((each, at) => (isListing(each) ? inReply(each, at) : []))(value, path);
      return inReply(value.at(-1), [...path, value.length - 1]);
    }
    if (!isObject(value)) return listOf(inList)(value, path);
    if ("tools" in value) return listOf(inList)(value.tools, [...path, "tools"]);
    return "inputSchema" in value ? definition(value, path) : inReply(value, path);
  };
  // A list may hold the pages of a listing instead of definitions.
  const inList: Shape = (item, path) =>
    isObject(item) && !("name" in item) && ("tools" in item || "result" in item)
      ? inside(item, path)
      : definition(item, path);
  return inside;
}

function isMessage(value: unknown): boolean {
  return isObject(value) && "jsonrpc" in value;
}

function noTools(path: Path): Fault[] {
  return [{ path, message: 'must be a list of tool definitions, or have one under "tools" or "result.tools".' }];
}
