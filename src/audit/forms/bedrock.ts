// The blocks of Bedrock's Converse API. A block has no type: its one key says what it is.
import type { Field } from "../../models/server/field.ts";
import { readCall } from "./calls.ts";
import { isFailed, readId, valueIn } from "./fields.ts";
import type { Form, Piece, Reader } from "./form.ts";
import { contentOf, readValue } from "./results.ts";

export const bedrock: Form = {
  readPart(block, type, reader) {
    const members = type === "" ? block.except([]).map((member) => readMember(member, reader)) : [];
    return members.length > 0 && members.every((pieces) => pieces !== undefined) ? members.flat() : undefined;
  },
};

function readMember(member: Field, reader: Reader): Piece[] | undefined {
  switch (member.key) {
    case "toolUse":
      return [readCall(member)];
    case "toolResult": {
      const blocks = valueIn(member, ["content"]).items();
      const pieces = blocks.flatMap((block): Piece[] =>
        "json" in block.object() ? [{ type: "text", ...readValue(block.at("json")) }] : reader.readParts(block),
      );
      const id = readId(member.at("toolUseId"));
      return [{ type: "result", source: member, id, content: contentOf(pieces), isError: isFailed(member) }];
    }
    case "reasoningContent":
      return [{ type: "reasoning", text: member.at("reasoningText").at("text").given?.text() ?? "" }];
    case "guardContent":
      return member.at("text").given ? reader.readParts(member.at("text").at("text")) : [{ type: "media" }];
    case "citationsContent":
      return reader.readParts(member.at("content"));
    case "cachePoint":
      return [];
    default:
      return /^(image|document|video|audio|searchResult)$/.test(String(member.key)) ? [{ type: "media" }] : undefined;
  }
}
