// Finds the run that a request continues. A link is for people to read, so no rule and no model depends on it.
import { LRUCache } from "lru-cache";
import { equal } from "../../base/json.ts";
import { abbreviate, unfence } from "../../base/text.ts";
import { startsRun } from "../../check/import.ts";
import type { LogEvent } from "../../log/events.ts";
import { textOf } from "../../log/messages.ts";
import { conversationOf, type RunSummary } from "../../log/summary.ts";
import { hasPlaceholder } from "../../redact/placeholder.ts";
import type { Runner } from "../../run/runner.ts";
import { indexOf } from "../../stores/scan.ts";
import type { RunFilter } from "../../stores/store.ts";
import type { Identity } from "../access.ts";
import { handedOverIn } from "./hidden-turns.ts";
import type { RecalledStep } from "./history.ts";
import { withoutSpace } from "./keys.ts";

/** A request, as far as it bears on its link. `failed` is the run that it goes on from, if it is a retry. */
export type Sent = {
  identity: Identity;
  user?: string;
  hash: string;
  steps: readonly RecalledStep[];
  failed?: RunSummary;
};

type Earlier = { run: RunSummary; log: readonly LogEvent[] };

/** `step` is the last of the request's that the run has. With `isReply`, that is the run's own reply. */
export type Link = Earlier & { step?: RecalledStep; isReply?: boolean };

/** `latest` is the latest run of its conversation. */
type Candidate = Earlier & { latest: RunSummary };

/** How many of a request's latest replies are looked for, since a client may put in one of its own. */
const REPLIES = 2;
/** How many of a user's latest runs are looked at. */
const USERS_RUNS = 20;

export class Links {
  readonly #runner: Runner;
  /** The runs that a request has just been linked to. Its own run may not be in the store yet to show that. */
  readonly #taken = new LRUCache<string, true>({ max: 1000 });

  constructor(runner: Runner) {
    this.#runner = runner;
  }

  async find(sent: Sent): Promise<Link | undefined> {
    const link = (sent.failed && (await this.#read(sent.failed, sent))) ?? (await this.#byReplies(sent));
    const first = link?.run.conversation;
    // Its first run is gone if the conversation was pruned or forgotten while one of its requests was arriving.
    return first === undefined || (await this.#runner.store.findRun(first)) ? link : undefined;
  }

  async #byReplies(sent: Sent): Promise<Link | undefined> {
    const replies = sent.steps.filter(({ step }) => step.role === "assistant").slice(-REPLIES);
    for (const [back, reply] of replies.reverse().entries()) {
      const isLast = back === 0;
      const maker =
        (await this.#choose(this.#makersOf(reply, sent), isLast || reply.origin !== undefined)) ??
        (isLast && (await this.#choose(this.#lookalikesOf(reply, sent), false)));
      if (maker) return (await this.#earlierTry(maker, reply, sent)) ?? { ...maker, step: reply, isReply: true };
    }
    return undefined;
  }

  /**
   * Two people may have had the same reply to the same words, so each gets a run that nobody has gone on from. Where none
   * is left, the request goes back to an earlier point, as after an edit, but only if it is clear of which conversation.
   */
  async #choose(makers: AsyncIterable<Earlier>, mayBranch: boolean): Promise<Candidate | undefined> {
    const continued: Candidate[] = [];
    for await (const maker of makers) {
      const { run } = maker;
      const [latest = run] = await this.#find({ conversation: conversationOf(run), owner: run.owner, limit: 1 });
      if (latest.id === run.id && !this.#taken.has(run.id)) {
        this.#taken.set(run.id, true);
        return { ...maker, latest };
      }
      continued.push({ ...maker, latest });
    }
    const conversations = new Set(continued.map(({ run }) => conversationOf(run)));
    return mayBranch && conversations.size === 1 ? continued[0] : undefined;
  }

  /** The runs that may have made a reply, newest first: the one that its id names, or those asked what came before it. */
  async *#makersOf(reply: RecalledStep, sent: Sent): AsyncIterable<Earlier> {
    const { origin, key, before } = reply;
    const named = origin === undefined ? undefined : await this.#runner.store.findRun(`gw_${origin}`);
    // A request that took up a paused run has no run of its own id.
    const query = origin === undefined ? { request: before } : { reply: key };
    const runs = named ? [named] : await this.#find({ ...query, user: sent.user });
    for (const run of runs) {
      // Nothing says how much of a stopped reply the client got.
      const isCertain = origin !== undefined || (runs.length === 1 && run.status === "aborted");
      const earlier = await this.#read(run, sent);
      if (earlier && (isCertain || hasSent(earlier.log, reply))) yield earlier;
    }
  }

  /** For a client that drops old messages or changes its system text: its user's runs with the same last exchange. */
  async *#lookalikesOf(reply: RecalledStep, sent: Sent): AsyncIterable<Earlier> {
    const { user, identity, steps } = sent;
    // A redacted name may stand for many people.
    if (user === undefined || hasPlaceholder(user) || reply.origin !== undefined) return;
    const before = steps.slice(0, steps.indexOf(reply));
    const text = before.flatMap(({ step }) => (step.role === "user" ? step : [])).findLast(startsRun)?.text ?? "";
    const input = this.#runner.agent.policy.redactor?.text(text) ?? text;
    for (const run of await this.#find({ user, owner: identity.name, limit: USERS_RUNS })) {
      const earlier = run.input === abbreviate(input, 200) ? await this.#read(run, sent) : undefined;
      if (earlier && hasSent(earlier.log, reply)) yield earlier;
    }
  }

  /** The conversation's latest run, if it was sent this request or the start of it, and the client has not kept its reply. */
  async #earlierTry({ run, latest }: Candidate, reply: RecalledStep, sent: Sent): Promise<Link | undefined> {
    if (latest.id === run.id) return undefined;
    const since = sent.steps.slice(sent.steps.indexOf(reply));
    const step = since.find((_step, i) => (since[i + 1]?.before ?? sent.hash) === latest.request);
    const earlier = step && (await this.#read(latest, sent));
    return earlier && { ...earlier, step };
  }

  /** Gives nothing for a run of another agent, token or user. */
  async #read(run: RunSummary, { identity, user }: Sent): Promise<Earlier | undefined> {
    const { store, agent } = this.#runner;
    const isOwn = run.kind === "gateway" && run.agent === agent.identity.agent;
    if (!isOwn || run.owner !== identity.name || run.user !== user) return undefined;
    const log = await store.read(run.thread);
    const [start] = log;
    if (start?.type !== "run.started") return undefined;
    const context = identity.context && (agent.policy.redactor?.json(identity.context) ?? identity.context);
    const isSameFile = run.agent !== undefined || start.source?.file === agent.identity.source?.file;
    return isSameFile && equal(start.context, context) ? { run, log } : undefined;
  }

  #find(filter: RunFilter): Promise<RunSummary[]> {
    return indexOf(this.#runner.store).find(filter);
  }
}

/** Whether the run with this log gave its client this reply. */
function hasSent(log: readonly LogEvent[], { step, key, turn }: RecalledStep): boolean {
  if (step.role !== "assistant") return false;
  if (turn?.events.at(-1)?.run === log[0]?.run) return true;
  if (log.some((event) => event.type === "reply.sent" && event.key === key)) return true;
  const calls = step.parts.filter((part) => part.type === "call");
  const handed = handedOverIn({ events: log }).map(
    ({ call }) => log.filter((event) => event.type === "call.started").findLast((event) => event.call === call)?.args,
  );
  if (calls.length > 0 || handed.length > 0)
    return calls.length > 0 && calls.every(({ args }, i) => equal(args, handed[i]));

  const replies = log.filter((event) => event.type === "model.replied");
  const ending = log.findLast((event) => event.type === "run.ended")?.ending;
  const answer = withoutSpace(unfence(ending?.status === "done" ? ending.text : textOf(replies.at(-1)?.parts ?? [])));
  const text = withoutSpace(unfence(textOf(step.parts)));
  // The client also got any text beside the calls that it was not sent.
  return answer !== "" && (replies.length > 1 ? text.endsWith(answer) : text === answer);
}
