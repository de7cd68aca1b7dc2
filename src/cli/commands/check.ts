import { type AgentFile, type FileNotice, readAgentFile } from "../../agent-file/load.ts";
import { formatPath, type Notice } from "../../base/errors.ts";
import { groupBy } from "../../base/group.ts";
import { plural } from "../../base/text.ts";
import { type Policy, unguardedEffects } from "../../check/policy.ts";
import { lintRules } from "../../rules/lint/index.ts";
import { checkDefinition } from "../../run/definition.ts";
import { EXIT } from "../exit.ts";
import { keepStdoutForAnswers } from "../session.ts";
import { clean, err, out } from "../terminal.ts";

export async function check(path: string, flags: { strict?: boolean }): Promise<number> {
  keepStdoutForAnswers();
  const file = await readAgentFile(path, { purpose: "check" });
  await file.close();
  // There is no policy if an unset variable stands where the rules need a value.
  const { policy } = checkDefinition(file.options, { needsModel: false });
  const further = policy
    ? [...lintRules(file.options, policy.tools, policy.rules), ...unguardedNotes(file, policy)]
    : [];
  const notices = [...file.notices, ...further.map(file.locate)];
  for (const { level, file: name, line, column, message } of notices) {
    err.line(`${err.yellow(`${level}:`)} ${clean(`${name ? `${name}:${line}:${column}: ` : ""}${message}`)}`);
  }

  const hasWarning = notices.some(({ level }) => level === "warning");
  const fails = hasWarning && flags.strict;
  const mark = fails ? out.red("✗") : hasWarning ? out.yellow("!") : out.green("✓");
  out.line(`${mark} ${clean(path)} has no faults ${out.dim(`(${contentsOf(file)})`)}${reservations(notices)}`);
  return fails ? EXIT.failed : EXIT.done;
}

/** One note for each source of tools, which names all its effects that have no guard. */
function unguardedNotes({ originOf }: AgentFile, policy: Policy): Notice[] {
  const bySource = groupBy(unguardedEffects(policy), (name) => formatPath(originOf(name)));
  return [...bySource.values()].map((names) => {
    const [first = "", second] = names;
    const message =
      second === undefined
        ? `The effect ${first} has no guard. Add one, or mark it readOnly if it changes nothing.`
        : `${names.length} effects have no guard. Add one on "$effects", or mark those that change nothing readOnly: ${names.join(", ")}.`;
    return { level: "note", path: originOf(first), message };
  });
}

function contentsOf({ options: { tools = {}, rules = [], principles = [] } }: AgentFile): string {
  const counts = [
    plural(Object.keys(tools).length, "tool"),
    plural(rules.length, "rule"),
    plural(principles.length, "principle"),
  ];
  return counts.join(", ");
}

/** Such as ", but 2 warnings and 1 note". */
function reservations(notices: readonly FileNotice[]): string {
  const counts = ["warning", "note"].flatMap((level) => {
    const count = notices.filter((notice) => notice.level === level).length;
    return count > 0 ? [plural(count, level)] : [];
  });
  return counts.length > 0 ? `, but ${counts.join(" and ")}` : "";
}
