import { shortPath } from "../../agent-file/read.ts";
import type { LogEvent } from "../../log/events.ts";
import { textOf } from "../../log/messages.ts";
import type { RunSummary } from "../../log/summary.ts";
import { Thread } from "../../log/thread.ts";
import { findRun, withStore } from "../database.ts";
import { EXIT } from "../exit.ts";
import { dotted, duration, paintStatus, plural, tokens } from "../format.ts";
import { Narrator } from "../narrator.ts";
import { describePending, describeResuming } from "../pending.ts";
import { clean, json, oneLine, out, table, wrap } from "../terminal.ts";

/** The width of the column of times. */
const MARGIN = 10;

export async function show(id: string, { db, json: asJson }: { db?: string; json?: boolean }): Promise<number> {
  const { run, log } = await withStore(db, async (store) => {
    const run = await findRun(store, id, db);
    return { run, log: await store.read(run.thread) };
  });
  const events = log.filter((event) => event.run === id);
  if (asJson) {
    const thread = new Thread(log);
    const state = thread.runs.find((each) => each.id === id);
    const calls = state && thread.resultOf(state, { status: "paused", pending: [] }).calls;
    out.line(json({ ...run, input: state?.input, ...state?.ending, calls, events }, out.isTerminal ? 2 : undefined));
    return EXIT.done;
  }
  const lines = [...header(run, events), "", ...timeline(events, run.startedAt)];
  if (run.pending) {
    lines.push("", ...run.pending.flatMap((each) => describePending(each, out)));
    lines.push("", ...describeResuming(id, run.pending, db, out));
  }
  out.line(lines.join("\n"));
  return EXIT.done;
}

function header(run: RunSummary, events: readonly LogEvent[]): string[] {
  const start = events.find((event) => event.type === "run.started");
  const facts = {
    agent: dotted(run.agent, start?.source && shortPath(start.source.file)),
    thread: run.thread,
    parent: run.parent,
    started: new Date(run.startedAt).toISOString(),
    context: start?.context === undefined ? "" : json(start.context),
    principles: start?.principles?.join(" "),
    used: dotted(plural(run.usage.requests, "request"), tokens(run.usage)),
  };
  const rows = Object.entries(facts).flatMap(([name, value]) => (value ? [[out.dim(name), oneLine(value)]] : []));
  return [`${out.bold(oneLine(run.id))}  ${paintStatus(run.status, out)}`, ...table(rows)];
}

function timeline(events: readonly LogEvent[], startedAt: number): string[] {
  const narrator = new Narrator(out, MARGIN);
  const open = openStarts(events);
  return byStart(events).flatMap((event) => {
    const time = out.dim(`${duration(Math.max(0, event.at - startedAt))}  `.padStart(MARGIN));
    const lines = tell(event, narrator);
    if (event.type === "call.started" && open.get(event.call) === event.seq) {
      lines.push(`→ ${narrator.callText(event.call)}  ${out.yellow(`no result yet (${oneLine(event.call)})`)}`);
    }
    return lines.map((line, i) => (i === 0 ? time : " ".repeat(MARGIN)) + line);
  });
}

/** The `seq` at which each call began that is still running, or that a crash cut off. Others are told as they end. */
function openStarts(events: readonly LogEvent[]): Map<string, number> {
  const open = new Map<string, number>();
  for (const event of events) {
    if (event.type === "call.started") open.set(event.call, event.seq);
    if (event.type === "call.ended" || event.type === "call.paused") open.delete(event.call);
  }
  return open;
}

/** A reply is logged when it ends, after the reads that it began. It reads better where it was asked for. */
function byStart(events: readonly LogEvent[]): LogEvent[] {
  const ordered: LogEvent[] = [];
  let firstCall: number | undefined;
  for (const event of events) {
    if (event.type === "call.proposed" && event.by === "model") firstCall ??= ordered.length;
    if (event.type === "model.replied")
      ordered.splice(firstCall ?? ordered.length, 0, { ...event, at: event.at - event.ms });
    else ordered.push(event);
    if (event.type === "model.replied" || event.type === "reply.dropped") firstCall = undefined;
  }
  return ordered;
}

/** What a live run leaves unsaid, because the person watching knows it or sees it stream. */
function tell(event: LogEvent, narrator: Narrator): string[] {
  const told = narrator.tell(event);
  switch (event.type) {
    case "run.started": {
      const attached = (event.attachments ?? []).map((each) =>
        out.dim(`  attached ${oneLine(each.name ?? each.mediaType)}`),
      );
      return [...paragraph(out.cyan("›"), event.input), ...attached];
    }
    case "run.resumed":
      return [out.dim("▸ resumed")];
    case "model.replied": {
      const { model, stop, ms, usage, parts } = event;
      const aside = parts.some((part) => part.type === "call") ? textOf(parts).trim() : "";
      const facts = dotted(oneLine(model), stop === "end" ? "" : `stopped: ${stop}`, tokens(usage), duration(ms));
      return [out.dim(`◆ ${facts}`), ...(aside ? narrator.quote(aside) : [])];
    }
    case "review":
      if (!event.model) return told;
      return [
        out.dim(`◆ ${dotted(oneLine(event.model), event.usage && tokens(event.usage), duration(event.ms ?? 0))}`),
        ...told,
      ];
    case "run.ended": {
      const { ending } = event;
      const status = `■ ${paintStatus(ending.status, out)}`;
      if (ending.status === "paused")
        return [`${status} for ${oneLine(ending.pending.map(({ call, tool }) => `${tool} (${call})`).join(", "))}`];
      return [
        status,
        ...paragraph(" ", ending.status === "done" ? ending.text : `${ending.error.message} (${ending.error.code})`),
      ];
    }
    default:
      return told;
  }
}

function paragraph(mark: string, text: string): string[] {
  return wrap(clean(text).trim(), Math.max(20, out.columns - MARGIN - 2)).map(
    (line, i) => `${i === 0 ? mark : " "} ${line}`,
  );
}
