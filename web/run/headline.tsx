// What a step says of itself in one line.
import type { ComponentChild } from "preact";
import { isObject } from "../../src/base/json.ts";
import { textOf } from "../../src/log/messages.ts";
import type { Call } from "../../src/server/api.ts";
import { count, duration } from "../ui/format.ts";
import type { IconName } from "../ui/icon.tsx";
import type { Tone } from "../ui/parts.tsx";
import { Inline, InlineData } from "../ui/text.tsx";
import type { CallStep, DraftStep, Step } from "./timeline.ts";

type Flag = { label: string; tone: Tone };

export type Headline = { icon: IconName; tone: Tone; name: string; gist?: ComponentChild; flag?: Flag };

const OUTCOMES: Readonly<Record<Exclude<Call["outcome"], "ok" | "pending">, Flag>> = {
  denied: { label: "Denied", tone: "bad" },
  error: { label: "Error", tone: "bad" },
  invalid: { label: "Invalid", tone: "bad" },
  unknown: { label: "Unknown", tone: "warn" },
  cancelled: { label: "Cancelled", tone: "neutral" },
};
const ACCEPTED: Flag = { label: "Accepted", tone: "good" };
const REJECTED: Flag = { label: "Rejected", tone: "bad" };

/** Whether something went wrong in a step, or a person had a say in it. */
export function isNotable(step: Step): boolean {
  switch (step.kind) {
    case "call":
      return step.asks.length > 0 || (step.ended !== undefined && step.ended.outcome !== "ok");
    case "draft":
      return step.verdict === "rejected";
    case "judge":
      return !step.review.acceptable;
    case "notice":
      return step.event.type === "warning" || step.event.type === "reply.dropped";
    default:
      return false;
  }
}

export function headlineOf(step: Step): Headline {
  switch (step.kind) {
    case "model": {
      const { parts, stop } = step.reply;
      const calls = parts.filter((part) => part.type === "call").length;
      const gist = <Inline text={textOf(parts) || (calls > 0 ? `Asks for ${count(calls, "call")}` : "Says nothing")} />;
      const flag: Flag | undefined = stop === "length" ? { label: "Cut off", tone: "warn" } : undefined;
      return { icon: "model", tone: "model", name: "Model", gist, flag };
    }
    case "call":
      return ofCall(step);
    case "draft":
      return ofDraft(step);
    case "judge": {
      const { rule, acceptable } = step.review;
      return { icon: "rules", tone: "review", name: "Judge", gist: rule, flag: acceptable ? ACCEPTED : REJECTED };
    }
    case "wait":
      return {
        icon: "clock",
        tone: "neutral",
        name: step.isPause ? "Paused" : "Interrupted",
        gist: `for ${duration(step.ms)}`,
      };
    case "notice":
      return ofNotice(step.event);
  }
}

function ofCall({ proposal, args, ended, asks, isRunning, isHandedOver }: CallStep): Headline {
  const isBare = isObject(args) && Object.keys(args).length === 0;
  const line = { name: proposal.tool, gist: !isBare && <InlineData value={args} length={120} /> };
  if (ended && ended.outcome !== "ok") {
    const flag = OUTCOMES[ended.outcome];
    const icon = ended.outcome === "denied" ? "denied" : ended.outcome === "unknown" ? "unknown" : "failed";
    return { ...line, icon, tone: flag.tone, flag };
  }
  if (asks.some((ask) => ask.isOpen))
    return { ...line, icon: "paused", tone: "warn", flag: { label: "Waiting", tone: "warn" } };
  let flag: Flag | undefined;
  if (proposal.by === "runtime") flag = { label: "Duty", tone: "neutral" };
  if (isHandedOver) flag = { label: "Sent to the client", tone: "neutral" };
  if (asks.some(({ decision }) => decision && "approve" in decision)) flag = { label: "Approved", tone: "good" };
  return { ...line, icon: isRunning ? "running" : "tool", tone: "tool", flag };
}

function ofDraft({ number, reviews, verdict }: DraftStep): Headline {
  const gist = reviews.length > 0 ? `Review of draft ${number}` : `Draft ${number}`;
  const flag = verdict && (verdict === "accepted" ? ACCEPTED : REJECTED);
  return { icon: "draft", tone: "review", name: gist, flag };
}

function ofNotice(event: Extract<Step, { kind: "notice" }>["event"]): Headline {
  switch (event.type) {
    case "reply.dropped":
      return { icon: "failed", tone: "bad", name: "Reply dropped", gist: <Inline text={event.reason} /> };
    case "warning":
      return { icon: "warning", tone: "warn", name: "Warning", gist: <Inline text={event.message} /> };
    case "note":
      return { icon: "info", tone: "neutral", name: "Note to the model", gist: <Inline text={event.text} /> };
    case "history.compacted":
      return { icon: "info", tone: "neutral", name: "Compacted", gist: count(event.messages, "message") };
  }
}
