import { shortPath } from "../../agent-file/read.ts";
import { plural } from "../../base/text.ts";
import type { LogEvent } from "../../log/events.ts";
import { textOf } from "../../log/messages.ts";
import type { RunSummary } from "../../log/summary.ts";
import { Thread } from "../../log/thread.ts";
import { Timeline } from "../../log/timeline.ts";
import { readThread } from "../../run/imported.ts";
import { reportedResults } from "../../run/reported.ts";
import { findRun, withStore } from "../database.ts";
import { EXIT, isDecided } from "../exit.ts";
import { dotted, duration, paintStatus, tokens } from "../format.ts";
import { callText, Narrator, NO_RESULT } from "../narrator.ts";
import { describePending, describeResuming } from "../pending.ts";
import { clean, json, oneLine, out, table, wrap } from "../terminal.ts";

/** The width of the column of times. */
const MARGIN = 10;

export async function show(id: string, { db, json: asJson }: { db?: string; json?: boolean }): Promise<number> {
  const { run, log, reported } = await withStore(db, async (store) => {
    const run = await findRun(store, id, db);
    const log = await (asJson ? readThread(store, run.thread) : store.read(run.thread));
    return { run, log, reported: await reportedResults(store, run, log) };
  });
  const events = log.filter((event) => event.run === id);
  if (asJson) {
    const thread = new Thread(log);
    const state = thread.runs.find((each) => each.id === id);
    const calls = state && thread.resultOf(state, { status: "paused", pending: [] }).calls;
    const whole = {
      ...run,
      input: state?.input,
      ...state?.ending,
      calls,
      events,
      ...(reported.length > 0 && { reported }),
    };
    out.line(json(whole, out.isTerminal ? 2 : undefined));
    return EXIT.done;
  }
  const lines = [...header(run, events), "", ...describeEvents(events, reported, run.startedAt)];
  if (run.pending?.length) {
    lines.push("", ...run.pending.flatMap((each) => describePending(each, out)));
    lines.push("", ...describeResuming({ ...run, pending: run.pending }, db, out));
  }
  out.line(lines.join("\n"));
  return EXIT.done;
}

function header(run: RunSummary, events: readonly LogEvent[]): string[] {
  const start = events.find((event) => event.type === "run.started");
  const facts = {
    agent: dotted(run.agent, start?.source && shortPath(start.source.file)),
    thread: run.thread,
    kind: run.kind,
    user: run.user,
    conversation: run.conversation,
    parent: run.parent,
    started: new Date(run.startedAt).toISOString(),
    context: start?.context === undefined ? "" : json(start.context),
    principles: start?.principles?.join(" "),
    used: dotted(plural(run.usage.requests, "request"), tokens(run.usage)),
  };
  const rows = Object.entries(facts).flatMap(([name, value]) => (value ? [[out.dim(name), oneLine(value)]] : []));
  return [`${out.bold(oneLine(run.id))}  ${paintStatus(run.status, out)}`, ...table(rows)];
}

function describeEvents(events: readonly LogEvent[], reported: readonly LogEvent[], startedAt: number): string[] {
  const timeline = new Timeline();
  const entries = events.map((event) => {
    const [firstCall] = timeline.replyCalls;
    timeline.add(event);
    // A reply is logged when it ends, after any read-only calls that it started. Show it at its request's time.
    const place = event.type === "model.replied" ? { seq: (firstCall ?? event).seq, at: event.at - event.ms } : event;
    return { seq: place.seq, at: place.at, lines: describe(event, timeline) };
  });
  // A call is shown where it ends. One with no result is shown where it started.
  for (const call of timeline.calls.values()) {
    const label = NO_RESULT[call.state];
    if (!label || !call.started) continue;
    const { seq, at } = call.started;
    entries.push({ seq, at, lines: [`→ ${callText(call)}  ${out.yellow(`${label} (${oneLine(call.id)})`)}`] });
  }
  for (const [i, result] of reported.entries()) {
    const heading = i === 0 ? [out.dim(`← the client reported, in ${oneLine(result.run)}`)] : [];
    const lines = [...heading, ...new Narrator(out, MARGIN).describe(result, timeline)];
    entries.push({ seq: Number.MAX_SAFE_INTEGER, at: result.at, lines });
  }
  return entries
    .sort((a, b) => a.seq - b.seq)
    .flatMap(({ at, lines }) => {
      const time = out.dim(`${duration(Math.max(0, at - startedAt))}  `.padStart(MARGIN));
      return lines.map((line, i) => (i === 0 ? time : " ".repeat(MARGIN)) + line);
    });
}

/** Adds to the narrator's lines what a live run leaves out: the input, each request and the ending. */
function describe(event: LogEvent, timeline: Timeline): string[] {
  const narrator = new Narrator(out, MARGIN);
  const lines = narrator.describe(event, timeline);
  switch (event.type) {
    case "run.started": {
      const attached = (event.attachments ?? []).map((each) =>
        out.dim(`  attached ${oneLine(each.name ?? each.mediaType)}`),
      );
      return [...paragraph(out.cyan("›"), event.input), ...attached];
    }
    case "history.imported": {
      if (event.continues) return [out.dim(`… continues ${oneLine(event.continues.run)}`)];
      const calls = timeline.importedCalls;
      return calls > 0 ? [out.dim(`… continues a conversation of ${plural(calls, "call")}`)] : [];
    }
    case "user.replied":
      return paragraph(out.cyan("›"), event.text);
    case "answer.stopped":
      return event.text === "" ? [] : [out.dim("◆ stopped after"), ...narrator.quote(event.text)];
    case "call.paused":
      return event.pending.flatMap(({ question }) =>
        question === undefined ? [] : paragraph(out.yellow("?"), question),
      );
    case "run.resumed":
      return [out.dim("▸ resumed")];
    case "model.replied": {
      if (!timeline.hasModel) return [];
      const { model, stop, ms, usage, parts } = event;
      const aside = parts.some((part) => part.type === "call") ? textOf(parts).trim() : "";
      const facts = dotted(oneLine(model), stop === "end" ? "" : `stopped: ${stop}`, tokens(usage), duration(ms));
      return [out.dim(`◆ ${facts}`), ...(aside ? narrator.quote(aside) : [])];
    }
    case "review":
      if (!event.model) return lines;
      return [
        out.dim(`◆ ${dotted(oneLine(event.model), event.usage && tokens(event.usage), duration(event.ms ?? 0))}`),
        ...lines,
      ];
    case "run.ended": {
      const { ending } = event;
      const status = `■ ${paintStatus(ending.status, out)}`;
      if (isDecided(ending)) return [`${status} until its client collects it`];
      if (ending.status === "paused")
        return [`${status} for ${oneLine(ending.pending.map(({ call, tool }) => `${tool} (${call})`).join(", "))}`];
      return [
        status,
        ...paragraph(" ", ending.status === "done" ? ending.text : `${ending.error.message} (${ending.error.code})`),
      ];
    }
    default:
      return lines;
  }
}

function paragraph(mark: string, text: string): string[] {
  return wrap(clean(text).trim(), Math.max(20, out.columns - MARGIN - 2)).map(
    (line, i) => `${i === 0 ? mark : " "} ${line}`,
  );
}
