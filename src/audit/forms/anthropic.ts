// The blocks of Anthropic Messages.
import { nameIn } from "../../models/server/tools.ts";
import { asFields, asText } from "../../models/wire/json.ts";
import { readCall } from "./calls.ts";
import { isFailed, readId, valueIn } from "./fields.ts";
import type { Form } from "./form.ts";
import { contentOf, readResultContent, readResultParts } from "./results.ts";

const CALL = /^((server|mcp)_)?tool_use$/;
const RESULT = /^(\w{1,40}_)?tool_result$/;

export const anthropic: Form = {
  readPart(block, type, reader) {
    if (CALL.test(type)) {
      const call = readCall(block);
      const server = block.at("server_name").given?.text();
      return [{ ...call, name: nameIn(server, call.name, (name) => reader.policy.names.has(name)) }];
    }
    if (RESULT.test(type)) {
      const id = readId(block.atAny("tool_use_id", "tool_call_id"));
      const content = valueIn(block, ["content", "output", "result"]);
      // A tool that the provider runs fails with content of a type such as `web_search_tool_result_error`.
      const isError = isFailed(block) || /_tool_result_error$/.test(asText(asFields(content.value).type));
      const read = type === "tool_result" ? readResultParts : readResultContent;
      return [{ type: "result", source: block, id, content: read(content, reader), isError }];
    }
    if (type === "tool_reference") return [{ type: "text", text: block.at("tool_name").text() }];
    if (type !== "search_result") return undefined;
    return [{ type: "document", text: contentOf(reader.readParts(block.at("content"))).text }];
  },
};
