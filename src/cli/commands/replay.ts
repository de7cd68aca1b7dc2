import { readAgentFile } from "../../agent-file/load.ts";
import { shortPath } from "../../agent-file/read.ts";
import { abbreviate, plural } from "../../base/text.ts";
import { compilePolicy } from "../../check/policy.ts";
import type { Change, Ruling } from "../../eval/replay/changes.ts";
import { type Replay, replayRun } from "../../eval/replay/replay.ts";
import { limitsOf } from "../../run/definition.ts";
import { findRun, withStore } from "../database.ts";
import { EXIT, usageError } from "../exit.ts";
import { Narrator } from "../narrator.ts";
import { keepStdoutForAnswers } from "../session.ts";
import { json, oneLine, out } from "../terminal.ts";

export async function replay(
  id: string,
  file: string | undefined,
  flags: { db?: string; json?: boolean },
): Promise<number> {
  keepStdoutForAnswers();
  const log = await withStore(flags.db, async (store) => store.read((await findRun(store, id, flags.db)).thread));
  const start = log.filter((event) => event.type === "run.started").find(({ run }) => run === id);
  if (start?.kind === "gateway") {
    throw usageError(
      `${id} is a request to the gateway, whose tools its client declared. Give the conversation to "bylaw audit".`,
    );
  }
  if (start?.inherits) {
    throw usageError(
      `${id} ran under guards of its parent's (${start.inherits.join(", ")}), which a replay cannot apply.`,
    );
  }
  const path = file ?? (start?.source && shortPath(start.source.file));
  if (!path) throw usageError(`${id} was not started from an agent file. Name one: bylaw replay ${id} FILE`);

  const { options, close } = await readAgentFile(path, { purpose: "rules" });
  await close();
  const found = await replayRun(compilePolicy(options), log, id, limitsOf(options).calls);
  out.line(flags.json ? json(found, out.isTerminal ? 2 : undefined) : describeReplay(found).join("\n"));
  return found.changes.length > 0 ? EXIT.failed : EXIT.done;
}

function describeReplay({ changes, replies, reused, stopped }: Replay): string[] {
  const extent = `${replies.replayed} of ${replies.stored} ${replies.stored === 1 ? "reply" : "replies"}`;
  const notes = [
    ...(stopped ? [`The replay stops here. ${oneLine(stopped)}`] : []),
    ...(reused > 0
      ? [`It reused ${plural(reused, "verdict")} of the reviewer's, so it does not test new wording.`]
      : []),
  ];
  const verdict =
    changes.length === 0
      ? `${out.green("✓")} Nothing changes in ${extent}.`
      : `${out.red("✗")} ${plural(changes.length, "change")} in ${extent}.`;
  return [...changes.flatMap((change) => [...describeChange(change), ""]), ...notes.map(out.dim), verdict];
}

function describeChange(change: Change): string[] {
  const { was, now, subject } = change;
  const narrator = new Narrator(out);
  const paint = PAINTS[now.verdict] ?? out.yellow;
  return [
    describeSubject(change),
    ...(subject === "answer" ? narrator.quote(abbreviate(change.text, 400)) : []),
    `  ${describeRuling(was, subject)} → ${paint(describeRuling(now, subject))}`,
    ...narrator.breach(now),
  ];
}

const PAINTS: Partial<Record<Ruling["verdict"], (text: string) => string>> = {
  ...{ allowed: out.green, accepted: out.green },
  ...{ denied: out.red, invalid: out.red, rejected: out.red, failed: out.red },
};

function describeSubject(change: Change): string {
  if (change.subject === "answer") return out.bold("answer");
  const { tool = "", args = {} } = change;
  const call = oneLine(`${tool} ${abbreviate(json(args), 200).replace(/^\{\}$/, "")}`);
  return `${out.bold(change.subject === "call" ? oneLine(change.call) : "duty")}  ${call}`.trimEnd();
}

function describeRuling({ verdict, rule }: Ruling, subject: Change["subject"]): string {
  if (verdict === "none") return subject === "duty" ? "not owed" : "not given";
  if (verdict === "unjudged") return `goes to the reviewer${rule ? ` by ${oneLine(rule)}` : ""}`;
  if (verdict === "undecided") return `cannot be decided under ${oneLine(rule ?? "")}`;
  return rule ? `${verdict} by ${oneLine(rule)}` : verdict;
}
