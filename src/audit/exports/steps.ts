// A conversation as steps that can be compared with those of another record, whatever form each was logged in.
import { canonical, type Json } from "../../base/json.ts";
import { startsRun } from "../../check/import.ts";
import { type CallPart, callsOf, type Part, textOf } from "../../log/messages.ts";
import type { LoggedMessage } from "../conversation.ts";
import { combine, hashOf } from "./hash.ts";

export type Step = {
  kind: "user" | "answer" | "calls" | "result";
  /** A reply may be several messages. System text and empty messages go with the next step, and are not compared. */
  messages: LoggedMessage[];
  /** A hash of what happened in this step. */
  hash: number;
  /** A hash of the draft's scope, this step and all before it. Drafts with the same key are the same up to here. */
  key: number;
  /** The provider's id for the first of the calls, or for the call that a result answers. */
  callId?: string;
  /** For a result: which call of the latest reply it answers. */
  callIndex?: number;
  /** A record ended here: a `request` that may be followed by others, or what seems a `whole` conversation. */
  end?: "request" | "whole";
};

/** What one record holds, or several that were joined. It has at least one step. */
export type Draft = {
  id: string | number;
  log: string;
  context?: Json;
  /** A hash of what records must share to be of one conversation, such as a session's id. */
  scope: number;
  steps: Step[];
  /** The log has the replies beside their requests. */
  hasReplies: boolean;
  unread: { place: string; problem: string }[];
};

export function stepsOf(messages: readonly LoggedMessage[], scope: number): Step[] {
  const steps: Step[] = [];
  let waiting: LoggedMessage[] = [];
  for (const message of messages) {
    const last = steps.at(-1);
    const kind = kindOf(message);
    // An answer after calls whose results are not logged is another reply.
    const goesOn = last && isReply(last) && waiting.length === 0 && !(last.kind === "calls" && kind === "answer");
    if (message.role === "assistant" && goesOn) {
      last.messages.push(message);
      if (kind === "calls") last.kind = kind;
    } else if (kind) {
      steps.push({ kind, messages: [...waiting, message], hash: 0, key: 0, callId: undefined, end: undefined });
      waiting = [];
    } else waiting.push(message);
  }
  const last = steps.at(-1);
  let calls: CallPart[] = [];
  for (const step of steps) {
    if (step.kind === "calls") calls = callsOf(step.messages);
    describe(step, calls);
  }
  if (last) last.messages = last.messages.concat(waiting);
  else if (waiting.length > 0) steps.push({ kind: "user", messages: waiting, hash: 0, key: 0 });
  rekey(steps, scope);
  return steps;
}

function kindOf(message: LoggedMessage): Step["kind"] | undefined {
  if (message.role === "tool") return "result";
  if (message.role === "user") return startsRun(message) ? "user" : undefined;
  if (message.parts.some(({ type }) => type === "call")) return "calls";
  return textOf(message.parts) ? "answer" : undefined;
}

/** Leaves out what clients drop or change when they send a reply back: reasoning, text beside calls, and ids. */
function describe(step: Step, calls: readonly CallPart[]): void {
  if (step.kind === "calls") {
    step.callId = calls[0]?.providerId;
    step.hash = hashOfCalls(calls);
    return;
  }
  const message = step.messages.at(-1) as LoggedMessage;
  let text: string;
  if (message.role === "user")
    text = (message.ownWords || message.text).trim() + (message.attachments?.[0]?.data ?? "");
  else if (message.role === "tool") {
    step.callIndex = calls.findIndex(({ id }) => id === message.call);
    step.callId = calls[step.callIndex]?.providerId;
    // Clients clear old results to save room.
    text = isUnique(step.callId) ? step.callId : `${step.callId} ${message.isError} ${message.text}`;
  } else {
    const texts = step.messages.map((each) => (each.role === "assistant" ? textOf(each.parts) : ""));
    text = texts.join("").trim();
  }
  step.hash = hashOf(text, step.kind.charCodeAt(0));
}

export function hashOfCalls(calls: readonly CallPart[]): number {
  return hashOf(calls.map(({ name, args, unreadable }) => name + (unreadable ?? canonical(args))).join());
}

/** The index of the step at which the earliest of a draft's records ended. */
export function firstEndOf(steps: readonly Step[]): number {
  return steps.findIndex(({ end }) => end);
}

export function isReply({ kind }: Step): boolean {
  return kind === "answer" || kind === "calls";
}

/** Whether a call's id looks random, so that no other call has it. Some servers count from 0 in each conversation. */
export function isUnique(id: string | undefined): id is string {
  return id !== undefined && /(?=[a-z]{0,40}\d)[a-z\d]{12}/i.test(id);
}

/** Works out the keys of the steps, from `start` on. */
export function rekey(steps: readonly Step[], scope: number, start = 0): void {
  let key = steps[start - 1]?.key ?? scope;
  for (const step of steps.slice(start)) {
    key = combine(key, step.hash);
    step.key = key;
  }
}

/** The steps' messages. Their calls are numbered anew, since they may come from several records. */
export function messagesOf(steps: readonly Step[]): LoggedMessage[] {
  let count = 0;
  let countBefore = 0;
  const renumbered = (part: Part): Part => (part.type === "call" ? { ...part, id: `c${++count}` } : part);
  const all: LoggedMessage[] = [];
  for (const { kind, messages, callIndex = 0 } of steps) {
    if (kind === "calls") countBefore = count;
    for (const message of messages) {
      if (message.role === "tool") all.push({ ...message, call: `c${countBefore + callIndex + 1}` });
      else if (message.role === "user" || kind !== "calls") all.push(message);
      else all.push({ ...message, parts: message.parts.map(renumbered) });
    }
  }
  return all;
}
