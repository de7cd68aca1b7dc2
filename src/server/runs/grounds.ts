// The evidence for one call as the inspector shows it: each rule with its text and the values that it saw.
import type { Json, JsonObject } from "../../base/json.ts";
import type { VersionContent } from "../../check/version.ts";
import type { Warning } from "../../log/events.ts";
import { type CallEvidence, evidenceOf } from "../../log/evidence.ts";
import type { RuleEvidence } from "../../log/readings.ts";
import { type CallStep, rulesOf } from "../../log/steps.ts";
import type { RunSummary } from "../../log/summary.ts";
import { Timeline } from "../../log/timeline.ts";
import { isGrave } from "../../log/warnings.ts";
import { preview } from "../../rules/values.ts";
import { type WrittenRule, writtenRules } from "../../rules/written-rules.ts";
import { importIn } from "../../run/continuation.ts";
import { subRunId } from "../../run/sub-agent.ts";
import { readVersions } from "../../run/versions.ts";
import { readRun } from "../../stores/list.ts";
import type { Store } from "../../stores/store.ts";
import type { CallGrounds, Fact, LimitUse, RuleReport } from "./card-schemas.ts";

/** How many characters of a `fresh()` result are shown. The run's timeline has all of it. */
const FACT_CHARS = 1000;

/** Reads the calls of one run and of its sub-agents. It reads each of their runs once. */
export class GroundsReader {
  /** How many events it has read. */
  cost = 0;
  readonly #store: Store;
  readonly #run: RunSummary;
  readonly #versions = new Map<string, VersionContent | null>();
  readonly #timelines = new Map<string, Timeline>();
  /** A gateway client's history has no times, so a call that the gateway did not hand over has that of the request. */
  #importedAt: number | undefined;

  constructor(store: Store, run: RunSummary) {
    this.#store = store;
    this.#run = run;
  }

  async timeline(run = this.#run): Promise<Timeline> {
    const known = this.#timelines.get(run.id);
    if (known) return known;
    const events = await readRun(this.#store, run);
    const { events: imported = [], continues } = importIn(events) ?? {};
    this.cost += events.length + imported.length;
    if (run.kind === "gateway") this.#importedAt = continues?.at ?? imported[0]?.at;
    const timeline = new Timeline(events);
    this.#timelines.set(run.id, timeline);
    return timeline;
  }

  /** `path` is a call's id or, for a sub-agent's call, the ids that lead to it. Gives nothing if there is no such call. */
  async groundsOf(path: string): Promise<CallGrounds | undefined> {
    const ids = path.split("/");
    const id = ids.pop() as string;
    const run = ids.length > 0 ? await this.#store.findRun(ids.reduce(subRunId, this.#run.id)) : this.#run;
    const timeline = run && (await this.timeline(run));
    const step = timeline?.calls.get(id);
    if (!run || !timeline || !step) return undefined;

    const versions = await readVersions(this.#store, step.events, this.#versions);
    const evidence = evidenceOf(step, timeline, versions);
    const written = (rule: string): WrittenRule => writtenRules(versions.get(evidence.policy ?? ""), rule).at(-1) ?? {};
    const isInner = run !== this.#run;
    return {
      ...rulesIn(evidence, written),
      warnings: [...evidence.notices, ...(isInner ? graveWarnings(timeline) : [])],
      facts: factsIn(evidence, this.#importedAt),
      limits: await this.#limitsOf(step, evidence, written),
      duty: step.proposal?.rule,
      subAgent: isInner ? { run: run.id, name: run.agent } : undefined,
    };
  }

  /** A call that has reserved its share, as one with an unknown outcome has, is left out of the count. */
  #limitsOf(step: CallStep, evidence: CallEvidence, written: (rule: string) => WrittenRule): Promise<LimitUse[]> {
    const latest = new Map(evidence.limits.map((limit) => [limit.rule, limit]));
    const counts = evidence.pending.length > 0 ? this.#store.limits : undefined;
    return Promise.all(
      [...latest.values()].map(async ({ agent, rule, per, windowMs, amount, max, used }) => {
        const now = await counts?.used({ agent, rule, per, windowMs }, step.started?.reserves?.key);
        return { rule, description: written(rule).description, per, windowMs, amount, max, used, now };
      }),
    );
  }
}

/** Those about the whole run that mean that a rule may not be holding. */
export function graveWarnings({ steps }: Timeline): Warning[] {
  const events = steps.flatMap((step) => (step.kind === "notice" && step.event.type === "warning" ? step.event : []));
  const grave = events.filter((event) => isGrave(event) && event.call === undefined);
  return [...new Map(grave.map(({ code, message }) => [message, { code, message }])).values()];
}

function rulesIn(evidence: CallEvidence, written: (rule: string) => WrittenRule) {
  const { verdict, policy, checkedAt, early, held, passed, skipped, warnings, reviews, limits, verdicts } = evidence;
  const asked = verdicts.at(-1)?.asked;
  const report = ({ rule, saw = {}, message, error }: Partial<RuleReport> & { rule: string }): RuleReport => {
    const critique = reviews.findLast((review) => review.rule === rule && review.acceptable)?.critique ?? undefined;
    return { rule, saw, written: written(rule), message, error, critique };
  };
  const holding: readonly { rule: string; saw?: JsonObject; message?: string }[] =
    held ?? (asked ? rulesOf(asked).map((rule) => ({ rule })) : []);
  const isLimit = ({ rule }: RuleEvidence): boolean => limits.some((limit) => limit.rule === rule);
  return {
    ...{ verdict, policy, checkedAt, early },
    hasReadings: passed !== null,
    held: holding.map(report),
    warned: warnings.map(report),
    passed: (passed ?? []).filter((rule) => !isLimit(rule)).map(report),
    skipped: (skipped ?? []).map(report),
    note: noteIn(asked?.message, holding),
  };
}

/** A pending call's message is the runtime's notes, and then the messages of its rules. */
function noteIn(message = "", rules: readonly { message?: string }[]): string | undefined {
  let note = message;
  for (const { message: own } of rules.toReversed()) {
    if (own && note.endsWith(own)) note = note.slice(0, -own.length).replace(/ $/, "");
  }
  return note || undefined;
}

function factsIn({ lookups, reads }: CallEvidence, unknownTime: number | undefined): Fact[] {
  const short = (value: Json): Json => preview(value, { left: FACT_CHARS });
  const fresh = reads.map(({ tool, args, result = null, error, at }): Fact => {
    return {
      tool,
      args: short(args),
      ...(error === undefined ? { result: short(result) } : { error }),
      at,
      isFresh: true,
    };
  });
  return [...fresh, ...lookups.map(({ at, ...lookup }) => (at === unknownTime ? lookup : { ...lookup, at }))];
}
