import { stringify } from "yaml";
import { abbreviate } from "../../base/text.ts";
import type { VersionContent } from "../../check/version.ts";
import { evidenceOf } from "../../log/evidence.ts";
import type { CallStep } from "../../log/steps.ts";
import { Timeline } from "../../log/timeline.ts";
import { subRunId } from "../../run/sub-agent.ts";
import { readVersions } from "../../run/versions.ts";
import type { Store } from "../../stores/store.ts";
import { findRun, withStore } from "../database.ts";
import { describeEvidence, type Explained } from "../evidence.ts";
import { EXIT, usageError } from "../exit.ts";
import { callText } from "../narrator.ts";
import { escaped, json, oneLine, out, table } from "../terminal.ts";

type Options = { db?: string; json?: boolean; rules?: boolean };

export async function why(run: string, call: string, { db, json: asJson, rules }: Options): Promise<number> {
  const explained = await withStore(db, (store) => explain(store, run, call.trim(), db));
  const { step, evidence, versions } = explained;
  if (asJson) {
    const { by, rule: duty, trigger, args: proposed } = step.proposal ?? {};
    const origin = { run, call: explained.path, by, duty, trigger, proposed };
    const texts = rules && { versions: Object.fromEntries(versions) };
    out.line(json({ ...origin, ...evidence, ...texts }, out.isTerminal ? 2 : undefined));
    return EXIT.done;
  }
  const texts = rules ? [...versions].flatMap(([hash, content]) => ["", ...describeVersion(hash, content)]) : [];
  out.line([...describeEvidence(explained, out), ...texts].join("\n"));
  return EXIT.done;
}

/** `path` is a call's id or, for a sub-agent's call, the ids that lead to it: `call_1/call_2`. */
export async function findCall(
  store: Store,
  run: string,
  path: string,
  db: string | undefined,
): Promise<{ timeline: Timeline; step: CallStep }> {
  const [first = "", ...inner] = path.split("/");
  let timeline = (await readTimeline(store, (await findRun(store, run, db)).id)) as Timeline;
  let step = callIn(timeline, first, run, "");
  let reached = first;
  for (const id of inner) {
    const subRun = await readTimeline(store, subRunId(timeline.id as string, step.id));
    if (!subRun) throw usageError(`${reached} of ${run} has no sub-agent's run in this store.`);
    [timeline, step] = [subRun, callIn(subRun, id, run, `${reached}/`)];
    reached += `/${id}`;
  }
  return { timeline, step };
}

async function explain(store: Store, run: string, path: string, db: string | undefined): Promise<Explained> {
  const { timeline, step } = await findCall(store, run, path, db);
  const versions = await readVersions(store, step.events);
  const evidence = evidenceOf(step, timeline, versions);
  const subCalls = (await readTimeline(store, subRunId(timeline.id as string, step.id)))?.calls.values() ?? [];
  return { run, path, step, evidence, versions, subCalls: [...subCalls] };
}

async function readTimeline(store: Store, id: string): Promise<Timeline | undefined> {
  const run = await store.findRun(id);
  return run && new Timeline((await store.read(run.thread)).filter((event) => event.run === id));
}

function callIn({ calls, importedCalls, start }: Timeline, id: string, run: string, prefix: string): CallStep {
  const call = calls.get(id);
  if (call) return call;
  const rows = [...calls.values()].map((each) => [`  ${oneLine(prefix + each.id)}`, abbreviate(callText(each), 100)]);
  const hasEarlier = importedCalls > 0 || start?.conversation !== undefined;
  const lines = [
    `${run} has no call ${json(prefix + id)}. ${rows.length > 0 ? "Choose from:" : "It has no calls to explain."}`,
    ...table(rows),
    ...(hasEarlier ? ["The earlier calls of its conversation are in the runs that checked them."] : []),
  ];
  throw usageError(lines.join("\n"));
}

/** As YAML, in which expressions need no escapes. */
function describeVersion(hash: string, content: VersionContent | null): string[] {
  const title = out.bold(`# Version ${oneLine(hash)}`);
  if (!content) return [title, "# The store does not have its text."];
  return [title, escaped(stringify(inReadingOrder(content), { lineWidth: 0 })).trimEnd()];
}

/** The store has every key in alphabetical order. `labels` only repeats parts of the expressions. */
function inReadingOrder({ name, rules, inherited, tools, labels: _labels, ...rest }: VersionContent): object {
  const ordered = rules?.map(({ id, description, source, on, after, when, message, ...action }) => {
    return { id, description, source, on, after, when, ...action, message };
  });
  return { name, rules: ordered, ...rest, tools, inherited: inherited?.map(inReadingOrder) };
}
