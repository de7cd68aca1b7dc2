// What a model is told about calling tools in text.
import type { ToolSpec } from "../model.ts";
import { writeCall } from "./markup.ts";

export type Wording = { opening: string; name: string; description: string; parameters: string; closing: string };

export const ENGLISH: Wording = {
  opening: "You can use these tools.",
  name: "Name: ",
  description: "Description: ",
  parameters: "Parameters: ",
  closing: `To use a tool, write these two lines and then stop:
${writeCall("the tool's name", "its arguments, as one JSON object")}
The result comes back in a message that starts with "Observation". Never write one yourself.
When you need no more tools, answer the user directly, without those lines.`,
};

/** With the labels that ERNIE-Functions was trained on. */
export const CHINESE: Wording = {
  opening: "你可以使用下列工具。",
  name: "名称：",
  description: "描述：",
  parameters: "参数：",
  closing: `需要使用工具时，只写下面两行，然后停止：
${writeCall("工具的名称", "工具的参数，写成一个 JSON 对象")}
工具的结果会在以 Observation 开头的消息里返回，不要自己编写结果。
不再需要工具时，请直接回答用户，不要写这两行。`,
};

export function writeGuide(tools: readonly ToolSpec[], words: Wording): string {
  const entries = tools.map(({ name, description, input }) =>
    [words.name + name, words.description + description, words.parameters + JSON.stringify(input)].join("\n"),
  );
  return [words.opening, ...entries, words.closing].join("\n\n");
}
