// Folds the events of one call into the evidence for what became of it: each verdict, its grounds, and who decided.
import { equal, type Json } from "../base/json.ts";
import type { Breach, Grounds, HoldGrounds, LogEvent, Warning } from "./events.ts";
import { type FullGrounds, type RuleEvidence, unpackGrounds } from "./readings.ts";
import type { Decision, Outcome, Pending } from "./result.ts";
import { afterDecision } from "./signatures.ts";
import type { CallStep, Logged } from "./steps.ts";
import type { Timeline } from "./timeline.ts";

type Place = { seq: number; at: number };

/** The labels of each version of the rules, by its hash. */
type Versions = ReadonlyMap<string, { labels?: string[] } | null>;

/** What the rules said at one check, with its grounds if they allowed an effect or held the call. `policy` is null in older logs. */
export type RulesVerdict = Place & {
  verdict: "allowed" | "held" | "denied" | "invalid";
  policy: string | null;
  /** What a held call then waited for. */
  asked?: Pending;
} & Partial<FullGrounds & HoldGrounds>;

export type PersonsDecision = Place & {
  /** The call itself, or one that its sub-agent made. */
  call: string;
  decision: Decision;
  /** What the person was asked to confirm or approve, as it stood then. */
  shown?: Pending;
};

export type CallEvidence = {
  tool: string;
  args: Json;
  /** The last word of the rules or of a person. Null if the call was never checked. */
  verdict: RulesVerdict["verdict"] | "lapsed" | null;
  outcome: Outcome;
  error?: string;
  /** False if the latest verdict was logged before evidence was. */
  recorded: boolean;
  /** The version of the rules at the latest check. */
  policy: string | null;
  /** The time of the check that the grounds below are from. */
  checkedAt: number | null;
  /** The rules that held the call. Null unless its latest check held it, and the evidence was recorded. */
  held: HoldGrounds["held"] | null;
  /** For a held call: the earlier calls that its rules read, and whether it was checked ahead of its turn. */
  lookups: NonNullable<HoldGrounds["lookups"]>;
  early?: true;
  /** Empty if no rule applied. Null unless the call is an allowed effect or was held, and its evidence was recorded. */
  passed: RuleEvidence[] | null;
  /** The guards whose `when` was false. */
  skipped: RuleEvidence[] | null;
  /** The rule that denied the call. */
  breach?: Breach;
  /** From the latest check: the rules that only warned, the verdicts of `judge` rules, and the calls of `fresh()`. */
  warnings: Breach[];
  /** The warnings about the call that come of no rule. */
  notices: Warning[];
  reviews: Logged<"review">[];
  reads: Logged<"fact.read">[];
  limits: Logged<"limit.checked">[];
  verdicts: RulesVerdict[];
  decisions: PersonsDecision[];
  /** What the call, or its sub-agent, waits for now. */
  pending: Pending[];
};

/** Without `versions`, each `saw` is incomplete. */
export function evidenceOf(call: CallStep, timeline: Timeline, versions?: Versions): CallEvidence {
  const { events, ended } = call;
  // A check also logs the other calls and the earlier holds that its caller reports. Those are not its verdicts.
  const isCheck = timeline.start?.kind === "check" && [...timeline.calls.values()].some(namesVersion);
  const verdicts = verdictsOf(call, versions).filter(({ policy }) => policy !== null || !isCheck);
  const latest = verdicts.at(-1);
  const checked = verdicts.findLast((verdict, i) => !restates(verdict, verdicts[i - 1]));
  const previous = checked && verdicts.findLast(({ seq }) => seq < checked.seq);
  // A call that goes on waiting is checked at each resume, and those checks log their reads but no verdict.
  const resumed = timeline.steps.findLast(({ kind, seq }) => kind === "wait" && checked && seq < checked.seq);
  const began = Math.max(previous?.seq ?? -1, resumed?.seq ?? -1);
  const lastCheck = events.filter(({ seq }) => checked && seq > began && seq <= checked.seq);
  const warnings = checked?.warnings ?? ofType(lastCheck, "warning");
  const decisions = decisionsOf(call, timeline.start?.owner);
  return {
    tool: call.tool,
    args: latestArgs(call),
    verdict: lastWord(call, latest, decisions.at(-1)),
    outcome: ended?.outcome ?? "pending",
    error: ended?.error,
    recorded: latest?.policy !== null,
    policy: latest ? latest.policy : (ended?.policy ?? null),
    checkedAt: checked?.at ?? null,
    held: checked?.held ?? null,
    lookups: checked?.lookups ?? [],
    early: checked?.early,
    passed: checked?.passed ?? null,
    skipped: checked?.skipped ?? null,
    breach: latest?.verdict === "denied" ? ended?.breach : undefined,
    warnings: warnings.flatMap(({ breach }) => breach ?? []),
    notices: warnings.filter(({ breach }) => !breach).map(({ code, message }) => ({ code, message })),
    reviews: ofType(lastCheck, "review"),
    reads: ofType(lastCheck, "fact.read"),
    limits: ofType(lastCheck, "limit.checked"),
    verdicts,
    decisions,
    pending: call.questions.filter(({ isOpen }) => isOpen).map(({ pending, latest = pending }) => latest),
  };
}

/** After an edit to the rules, a pause is logged again with who is needed now. That is no new check. */
function restates({ asked, held }: RulesVerdict, before: RulesVerdict | undefined): boolean {
  return asked !== undefined && !held && asked.kind === before?.asked?.kind && equal(asked.args, before.asked.args);
}

/** A pause logs the arguments as the schema left them, with its defaults and transforms. */
function latestArgs({ id, events, args }: CallStep): Json {
  const logged = events.map((event) => {
    if (event.type === "call.started") return event.args;
    if (event.type === "call.paused") return event.pending.find(({ call }) => call === id)?.args;
    return event.type === "call.decided" && event.call === id && "args" in event.decision
      ? event.decision.args
      : undefined;
  });
  return logged.findLast((each) => each !== undefined) ?? args;
}

function verdictsOf({ id, events }: CallStep, versions?: Versions): RulesVerdict[] {
  const verdicts: RulesVerdict[] = [];
  for (const event of events) {
    const { seq, at } = event;
    const policy = ("policy" in event && event.policy) || null;
    const last = verdicts.at(-1)?.verdict;
    const unpack = ({ passed, skipped }: Partial<Grounds>, args: Json): FullGrounds | undefined =>
      passed && unpackGrounds({ passed, skipped }, args, versions?.get(policy ?? "")?.labels);
    if (event.type === "call.started") {
      const grounds = unpack(event, event.args);
      // A sub-agent goes on after a pause without being checked again.
      if (policy || last !== "allowed") verdicts.push({ verdict: "allowed", policy, ...grounds, seq, at });
    } else if (event.type === "call.paused") {
      const asked = event.pending.find(({ call }) => call === id);
      if (!asked) continue;
      const { held, lookups, warnings, early } = event;
      const grounds = held && { held, ...unpack(event, asked.args), lookups, warnings, early };
      verdicts.push({ verdict: "held", policy, asked, ...grounds, seq, at });
    } else if (event.type === "call.ended" && event.outcome === "invalid") {
      verdicts.push({ verdict: "invalid", policy, seq, at });
    } else if (event.type === "call.ended" && event.breach) {
      // A person's denial and a lapse also name a rule, but they come of no check, and so have no version and no test.
      if (policy || event.breach.test || last !== "held") verdicts.push({ verdict: "denied", policy, seq, at });
    }
  }
  return verdicts;
}

function decisionsOf({ events }: CallStep, owner: string | undefined): PersonsDecision[] {
  const decisions: PersonsDecision[] = [];
  let waiting = new Map<string, Pending | undefined>();
  for (const event of events) {
    if (event.type === "call.paused") waiting = new Map(event.pending.map((pending) => [pending.call, pending]));
    if (event.type !== "call.decided") continue;
    const { call, decision, seq, at } = event;
    const shown = waiting.get(call);
    decisions.push({ call, decision, shown, seq, at });
    waiting.set(call, shown && afterDecision(shown, decision, owner));
  }
  return decisions;
}

function lastWord({ ended }: CallStep, latest?: RulesVerdict, decided?: PersonsDecision): CallEvidence["verdict"] {
  if (latest?.verdict !== "held" || ended?.outcome !== "denied") return latest?.verdict ?? null;
  return decided && "deny" in decided.decision ? "denied" : "lapsed";
}

function namesVersion({ events }: CallStep): boolean {
  return events.some((event) => "policy" in event);
}

function ofType<Type extends LogEvent["type"]>(events: readonly LogEvent[], type: Type): Logged<Type>[] {
  return events.filter((event): event is Logged<Type> => event.type === type);
}
