import { readAgentFile } from "../../agent-file/load.ts";
import { plural } from "../../base/text.ts";
import { EXIT } from "../exit.ts";
import { keepStdoutForAnswers } from "../session.ts";
import { clean, err, out } from "../terminal.ts";

export async function check(path: string): Promise<number> {
  keepStdoutForAnswers();
  const file = await readAgentFile(path, { purpose: "check" });
  await file.close();
  for (const { level, file: name, line, column, message } of file.notices) {
    err.line(`${err.yellow(`${level}:`)} ${clean(`${name ? `${name}:${line}:${column}: ` : ""}${message}`)}`);
  }
  const { tools = {}, rules = [], principles = [] } = file.options;
  const counts = [
    plural(Object.keys(tools).length, "tool"),
    plural(rules.length, "rule"),
    plural(principles.length, "principle"),
  ];
  out.line(`${out.green("✓")} ${clean(path)} has no faults ${out.dim(`(${counts.join(", ")})`)}`);
  return EXIT.done;
}
