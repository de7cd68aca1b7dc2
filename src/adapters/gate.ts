// What every adapter does with a policy: it finds what a call needs from people, and then lets the call through or not.
import { LRUCache } from "lru-cache";
import { type Fault, throwFaults } from "../base/errors.ts";
import { fingerprint } from "../base/hash.ts";
import { type Json, toJson, tryParse } from "../base/json.ts";
import * as shape from "../base/shape.ts";
import { didYouMean } from "../base/text.ts";
import { nameOf, toolOf } from "../check/policy.ts";
import { describeNeeds } from "../log/signatures.ts";
import type { Checker } from "../policy/checker.ts";
import { deniedResult } from "../policy/denials.ts";
import type { Held, Policy } from "../policy/options.ts";
import { checkerOf } from "../policy/policy.ts";
import { contextShape } from "../policy/shapes.ts";
import type { Guard } from "../rules/guards.ts";
import type { ToolGuards } from "../rules/rulebook.ts";
import { type ChatMessage, resultMessage, type ToolCall, withResultsPaired } from "./chat.ts";
import type { EndTurn, Reply } from "./reply.ts";

export type GuardOptions<FrameworkContext = unknown> = {
  /** What rules read as `context`. A function is given the framework's own context, for each call. */
  context?: Json | ((context: FrameworkContext) => Json | Promise<Json>);
  /** Hears why a call is paused, such as the question to put to the user. `id` is the call's. */
  onHeld?(held: Held, id: string): void | Promise<void>;
  /** Accepts a policy with duties, answer guards or principles. An adapter sees no answer, so use `checkAnswer` for those. */
  callsOnly?: boolean;
};

/** A call, with all that its checks read. `earlier` gives the framework's conversation. */
export type Attempt<FrameworkContext> = {
  call: ToolCall;
  reply: Reply;
  earlier(): readonly ChatMessage[];
  context: FrameworkContext;
  signal?: AbortSignal;
};

/** A tool that runs `elsewhere` cannot be stopped. One that is `unseen` is also missing from the history. */
type Place = "here" | "elsewhere" | "unseen";

/** If the call may run, `end` must be called once it has. Otherwise `denial` is its result for the model. */
type Admission = { end: EndTurn; denial?: undefined } | { denial: string };

const optionsShape = shape.fields({
  context: (value, path) => (typeof value === "function" ? [] : contextShape(value, path)),
  onHeld: shape.callback,
  callsOnly: shape.flag,
});

const NOT_ASKED = {
  approval: "This call needs a person's approval, and has none. Send it again by itself, so that they can be asked.",
  confirmation:
    "This call needs the user's confirmation, and has none. Send it again by itself, so that they can be asked.",
};

/** A framework's approval is a bare yes, which says neither who gave it nor what roles they have. */
function whyNotRun({ kind, rules, needs }: Held): string {
  if (!needs) return NOT_ASKED[kind];
  const cause = `This call needs the approval of ${describeNeeds(needs)} (${rules.join(", ")})`;
  return `${cause}, which cannot be given in this conversation. Do not send it again.`;
}

/** What people were asked about paused calls. It is by policy, since a server may guard its tools anew for each request. */
const asked = new WeakMap<Policy, LRUCache<string, Held[]>>();
const MAX_REMEMBERED_CHARS = 8_000_000;

export class Gate<FrameworkContext> {
  readonly #policy: Policy;
  readonly #checker: Checker;
  readonly #options: GuardOptions<FrameworkContext>;
  readonly #asked: LRUCache<string, Held[]>;

  /** Throws a `DefinitionError` for faulty options, and for rules that no adapter can enforce. */
  constructor(policy: Policy, options: GuardOptions<FrameworkContext>) {
    this.#policy = policy;
    this.#checker = checkerOf(policy);
    this.#options = options;
    this.#asked =
      asked.get(policy) ??
      new LRUCache({
        maxSize: MAX_REMEMBERED_CHARS,
        sizeCalculation: (holds, key) => key.length + JSON.stringify(holds).length,
      });
    asked.set(policy, this.#asked);
    throwFaults(optionsShape(options, []));
    const { answerRules } = this.#checker;
    if (answerRules.length === 0 || options.callsOnly) return;
    const message =
      `An adapter checks calls, and cannot enforce these rules on answers: ${answerRules.join(", ")}. ` +
      'Pass each answer to the policy\'s checkAnswer(), and set "callsOnly: true".';
    throwFaults([{ path: [], message }]);
  }

  /** Throws unless the policy knows these tools, and every rule on them can be enforced. */
  assertBinds(tools: readonly { name: string; place: Place }[]): void {
    throwFaults(tools.flatMap(({ name, place }) => this.#faultsIn(name, place)));
  }

  /** For a framework that does not show a tool the reply that called it. */
  assertNeedsNoReply(): void {
    const blind = this.#checker.guards.filter(({ variables }) => variables?.includes("reply"));
    const message = 'reads "reply", which this framework does not show to a tool. Use the gateway, or check().';
    throwFaults(blind.map(({ id }) => ({ path: [], message: `The rule "${id}" ${message}` })));
  }

  mayNeedPerson(tool: string): boolean {
    return this.#boundBy(tool)?.guards.some(({ kind }) => kind === "confirm" || kind === "approve") ?? false;
  }

  /** What a person would have to say yes to, as things stand: a confirmation, an approval, or both. It reserves nothing. */
  async holdsOn(attempt: Attempt<FrameworkContext>): Promise<Held[]> {
    if (!this.mayNeedPerson(attempt.call.tool)) return [];
    const first = await this.#check(attempt, { dryRun: true });
    if (first.outcome !== "held") return [];
    const second = first.kind === "confirmation" && (await this.#check(attempt, { dryRun: true, granted: [first] }));
    const holds = second && second.outcome === "held" && second.kind === "approval" ? [first, second] : [first];
    // Nobody is asked for an approval that could not count.
    return holds.filter(({ needs }) => !needs);
  }

  async announce({ id }: ToolCall, holds: readonly Held[]): Promise<void> {
    for (const held of holds) await this.#options.onHeld?.(held, id);
  }

  /** Whether the framework must pause for the policy. For one whose approvals are a bare yes, it remembers what was asked. */
  needsApproval(attempt: Attempt<FrameworkContext>): Promise<boolean> {
    const { call, reply } = attempt;
    reply.add(call);
    return reply.inOrder(async () => {
      const holds = await this.holdsOn(attempt);
      if (this.mayNeedPerson(call.tool)) this.#asked.set(keyOf(call), holds);
      await this.announce(call, holds);
      return holds.length > 0;
    });
  }

  /**
   * Waits for the call's turn, checks it in full, and reserves its limits. `granted` is what a person said yes to,
   * or `true` for the framework's bare yes.
   */
  async admit(attempt: Attempt<FrameworkContext>, granted: readonly Held[] | true = []): Promise<Admission> {
    const { call, reply } = attempt;
    const end = await reply.takeTurn(call, this.#waitsForAll(call.tool));
    const deny = (denial: string): Admission => {
      end(resultMessage(call.id, denial, true));
      return { denial };
    };
    try {
      const verdict = await this.#check(attempt, {
        granted: granted === true ? await this.#meantBy(attempt) : granted,
      });
      if (verdict.outcome === "allowed") return { end };
      return deny(verdict.outcome === "held" ? deniedResult(call.id, whyNotRun(verdict)) : verdict.toolResult);
    } catch (error) {
      deny(deniedResult(call.id, "The call could not be checked."));
      throw error;
    }
  }

  /** If the question was put elsewhere, the yes is for what holds the call now. Its age is not known, so it may have lapsed. */
  async #meantBy(attempt: Attempt<FrameworkContext>): Promise<Held[]> {
    const remembered = this.#asked.get(keyOf(attempt.call));
    if (remembered) return remembered;
    const holds = await this.holdsOn(attempt);
    return holds.map((held) => (held.expiresAt === undefined ? held : { ...held, expiresAt: 0 }));
  }

  async #check(
    { call, reply, earlier, context, signal }: Attempt<FrameworkContext>,
    options: { dryRun?: true; granted?: readonly Held[] },
  ) {
    const given = this.#options.context;
    const facts = typeof given === "function" ? await given(context) : given;
    const messages = withResultsPaired(reply.after(earlier()));
    return this.#policy.check(call, { messages, context: facts, signal, ...options });
  }

  /** A read takes its turn like an effect if the earlier reads could change its verdict. */
  #waitsForAll(tool: string): boolean {
    const bound = this.#boundBy(tool);
    return !bound?.readOnly || bound.hasLimit || bound.reads === "everything" || bound.reads.size > 0;
  }

  /** Nothing, if the policy refuses every call of the tool. */
  #boundBy(name: string): (ToolGuards & { labels: readonly string[]; readOnly?: boolean }) | undefined {
    const policy = this.#checker.policyFor(name);
    const tool = toolOf(policy, { tool: nameOf(policy, name), by: "model" });
    return tool && { ...policy.rules.on(tool), labels: tool.labels, readOnly: tool.definition.readOnly };
  }

  #faultsIn(name: string, place: Place): Fault[] {
    const path = ["tools", name];
    const bound = this.#boundBy(name);
    if (!bound) {
      const hint = didYouMean(name, [...this.#checker.policyFor(name).names.values()]);
      const cure = ' Declare it there, or give the policy undeclaredTools: "allow".';
      return [{ path, message: `is not one of the policy's tools.${hint || cure}` }];
    }
    if (place === "here") return [];
    const readsIt = ({ calls }: Guard): boolean =>
      calls.some(({ texts }) => texts.some((text) => bound.labels.includes(text)));
    const readers = place === "unseen" ? this.#checker.guards.filter(readsIt) : [];
    const rules = [...new Set([...bound.guards, ...readers])].map(({ id }) => id);
    const message = `does not run as a function in this program, so these rules cannot be enforced: ${rules.join(", ")}.`;
    return rules.length > 0 ? [{ path, message }] : [];
  }
}

function keyOf({ id, tool, args }: ToolCall): string {
  return fingerprint([id, tool, typeof args === "string" ? tryParse(args) : toJson(args ?? null)]);
}
