// A check is a run with no model, whose tools are all external: the loop decides its one call, and hands it over.
import { BylawError } from "../base/errors.ts";
import { fingerprint } from "../base/hash.ts";
import type { CallVerdict } from "../check/call.ts";
import { startsRun } from "../check/import.ts";
import type { Policy } from "../check/policy.ts";
import type { CallOutcome, CallProposed, EventBody } from "../log/events.ts";
import type { Call } from "../log/result.ts";
import type { Guard } from "../rules/guards.ts";
import { Rulebook } from "../rules/rulebook.ts";
import type { CompiledAgent } from "../run/compiled.ts";
import type { Constraints } from "../run/run.ts";
import type { DriveOptions, Runner } from "../run/runner.ts";
import { prepareTools } from "../tools/toolbox.ts";
import { decideAnswer } from "./answer.ts";
import { importConversation, placeCall, readConversation } from "./conversation.ts";
import { deniedResult } from "./denials.ts";
import { grantEvents, heldVerdict, pauseEvent } from "./holds.ts";
import type { AnswerOptions, AnswerVerdict, CheckOptions, ProposedCall, ReadingOptions, Verdict } from "./options.ts";

/** What a server adds to a check: the run's id, whose it is, and who hears of it. */
type Served = Pick<DriveOptions, "listener"> & { run?: string; owner?: string };

const HELD: CallOutcome = { outcome: "cancelled", error: "It needs a person, whom the caller of this check must ask." };
const DRY_RUN: CallOutcome = { outcome: "cancelled", error: "It would be allowed, but this check was a dry run." };

export class Checker {
  /** The ids of the rules that only `checkAnswer` applies. */
  readonly answerRules: readonly string[];
  /** The guards on calls. */
  readonly guards: readonly Guard[];
  readonly #runner: Runner;
  readonly #reading: ReadingOptions;
  readonly #agent: CompiledAgent;

  constructor(runner: Runner, reading: ReadingOptions) {
    const { policy } = runner.agent;
    const ids = [...policy.rules.duties, ...policy.rules.onAnswers].map(({ id }) => id);
    this.answerRules = policy.principles.length > 0 ? [...ids, "principles"] : ids;
    this.guards = policy.rules.guards;
    this.#runner = runner;
    this.#reading = reading;
    this.#agent = { ...runner.agent, policy: withoutCode(policy) };
  }

  /** The policy that decides calls of `tool`. It lacks that tool if such calls are refused. */
  policyFor(tool: string): Policy {
    const { policy } = this.#agent;
    if (this.#reading.undeclaredTools !== "allow" || policy.tools.has(tool) || policy.names.has(tool)) return policy;
    const added = prepareTools({ [tool]: { description: "", input: { type: "object" } } });
    return { ...policy, tools: new Map([...policy.tools, ...added]) };
  }

  async check(proposed: ProposedCall, options: CheckOptions & Served): Promise<Verdict> {
    const { run: id, owner, context, granted = [], dryRun, signal, listener } = options;
    const policy = this.policyFor(proposed.tool);
    const { messages, call } = placeCall(policy, readConversation(options.messages), proposed);
    const events = await importConversation(policy, messages, { ...this.#reading, at: Date.now(), context });

    // The run logs the last reply as its own. Its other calls count as started, and only this one is left to decide.
    const start = startOfLastReply(events);
    const own: EventBody[] = events
      .slice(start)
      .filter((each) => each.type !== "call.started" || each.call !== call.id);
    const proposal = own.find((each) => each.type === "call.proposed" && each.call === call.id) as CallProposed;
    if (options.key !== undefined)
      proposal.key = `key_${fingerprint([this.#agent.options.name, owner, options.key, proposal.tool, proposal.args])}`;
    const toolPrint = policy.tools.get(proposal.tool)?.fingerprint ?? "";
    own.push(...grantEvents(proposal, granted, toolPrint, owner));

    let verdict: Verdict | undefined;
    const endCall: Constraints["endCall"] = (found, log) => {
      verdict = verdictOf(found, proposal, call.providerId);
      if (verdict.outcome !== "held") return verdict.outcome === "allowed" && dryRun ? DRY_RUN : undefined;
      log.record(pauseEvent(proposal, verdict, toolPrint));
      return HELD;
    };
    const result = await this.#runner.start(messages.findLast(startsRun)?.text ?? "", {
      ...{ id, kind: "check", owner, context, history: events.slice(0, start), events: own },
      ...{ agent: { ...this.#agent, policy }, constraints: { endCall }, signal, listener },
    });
    if ("error" in result) throw new BylawError(result.error.code, result.error.message);

    // A call that its rules allow may still lose the room in a limit, and one that has lapsed is not checked at all.
    const isHandedOver = result.status === "done" && result.handedOver?.includes(call.id);
    if (!verdict || (verdict.outcome === "allowed" && !isHandedOver && !dryRun)) {
      const { rule, error: message = "" } = result.calls.find((each) => each.id === call.id) as Call;
      verdict = {
        outcome: "denied",
        ...(rule && { rule }),
        message,
        toolResult: deniedResult(call.providerId, message),
      };
    }
    return this.answerRules.length > 0 ? { ...verdict, notChecked: [...this.answerRules] } : verdict;
  }

  checkAnswer(text: string, options: AnswerOptions): Promise<AnswerVerdict> {
    return decideAnswer(this.#runner.agent, text, { ...options, toolErrors: this.#reading.toolErrors });
  }
}

/** No call is run, and no duty met. `fresh()` still has the tools' code, since rules were compiled with it. */
function withoutCode(policy: Policy): Policy {
  const tools = new Map([...policy.tools].map(([name, tool]) => [name, { ...tool, kind: "external" as const }]));
  return { ...policy, tools, rules: new Rulebook({ guards: policy.rules.guards, duties: [], notices: [] }) };
}

/** A reply's calls are proposed just before it is logged. */
function startOfLastReply(events: readonly EventBody[]): number {
  let start = events.findLastIndex(({ type }) => type === "model.replied");
  while (events[start - 1]?.type === "call.proposed") start--;
  return start;
}

/** `id` is the call's in the caller's conversation. */
function verdictOf(found: CallVerdict, proposal: CallProposed, id: string | undefined): Verdict {
  const remarks = found.warnings.length > 0 && { warnings: found.warnings };
  switch (found.outcome) {
    case "allowed":
      return { outcome: "allowed", args: found.call.args, ...remarks };
    case "held":
      return { ...heldVerdict(proposal, id, found.call, found.hold), ...remarks };
    case "invalid":
      return { outcome: "invalid", message: found.message, toolResult: deniedResult(id, found.message) };
    case "denied": {
      const { breach } = found;
      const { rule, message } = breach;
      return { outcome: "denied", rule, message, toolResult: deniedResult(id, message), breach, ...remarks };
    }
  }
}
