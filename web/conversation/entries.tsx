// The entries of a turn: messages, calls, decisions, and how it failed.
import type { VNode } from "preact";
import type { CallEntry, DecisionEntry, Entry, Said } from "../../src/log/conversation.ts";
import { href } from "../route.ts";
import { RuleLink } from "../rules/link.tsx";
import { Explanation } from "../run/breach.tsx";
import { Summary } from "../run/waterfall.tsx";
import { count } from "../ui/format.ts";
import { Icon, type IconName } from "../ui/icon.tsx";
import { Badge, type BadgeStyle, STATUSES } from "../ui/parts.tsx";
import { Inline, InlineJson, Prose } from "../ui/text.tsx";
import "./transcript.css";

const OUTCOMES: Readonly<Record<CallEntry["outcome"], BadgeStyle>> = {
  ok: { label: "", tone: "tool", icon: "tool" },
  pending: { label: "", tone: "tool", icon: "tool" },
  running: { label: "", tone: "tool", icon: "running" },
  waiting: { label: "Waiting", tone: "warn", icon: "paused" },
  handedOver: { label: "Sent to the client", tone: "neutral", icon: "tool" },
  denied: { label: "Denied", tone: "bad", icon: "denied" },
  error: { label: "Error", tone: "bad", icon: "failed" },
  invalid: { label: "Invalid", tone: "bad", icon: "failed" },
  unknown: { label: "Unknown", tone: "warn", icon: "unknown" },
  cancelled: { label: "Cancelled", tone: "neutral", icon: "stopped" },
};

const CHOICES: Readonly<Record<DecisionEntry["choice"], [words: string, icon: IconName]>> = {
  approve: ["was approved", "check"],
  edit: ["was edited and approved", "check"],
  confirm: ["was confirmed", "check"],
  deny: ["was denied", "close"],
  result: ["had its result recorded", "draft"],
  error: ["had its error recorded", "draft"],
  retry: ["was run again", "next"],
};

/** A call keeps its key while the entries before it change, so that what is typed under it stays. */
export function keyOf(entry: Entry, index: number): string {
  return entry.kind === "call" && !entry.isImported ? `${entry.run} ${entry.seq}` : `${index}`;
}

export function Entries({ entries }: { entries: readonly Entry[] }): VNode {
  return (
    <>
      {entries.map((entry, i) => (
        <EntryView key={keyOf(entry, i)} entry={entry} />
      ))}
    </>
  );
}

export function EntryView({ entry }: { entry: Entry }): VNode {
  const step = entry.isImported ? undefined : href("runs", { run: entry.run, step: String(entry.seq) });
  switch (entry.kind) {
    case "call":
      return <Call call={entry} step={step} />;
    case "decision": {
      const { tool, choice, by, reason } = entry;
      const [words, icon] = CHOICES[choice];
      return (
        <p class="aside muted">
          <Icon name={icon} />
          <Inline text={`${tool} ${words}${by ? ` by ${by}` : ""}${reason ? `: ${reason}` : ""}`} length={2000} />
        </p>
      );
    }
    case "failure":
      if (entry.status === "aborted") return <Badge {...STATUSES.aborted} label="Stopped" />;
      return (
        <div class="failure" data-tone={STATUSES[entry.status].tone}>
          <Badge {...STATUSES[entry.status]} />
          <Prose text={entry.error.message} />
        </div>
      );
    case "again":
      return (
        <p class="aside muted">
          <Icon name="branch" />
          The client sent the same request again.
        </p>
      );
    case "gap":
      return (
        <p class="aside muted">
          {step ? <a href={step}>{count(entry.count, "more step")}</a> : `${count(entry.count, "step")} not shown`}
        </p>
      );
    default:
      return <Message message={entry} step={step} />;
  }
}

const SPEAKERS = { user: "User", system: "System", assistant: "Agent", question: "Asked to confirm" };

function Message({ message, step }: { message: Said; step: string | undefined }): VNode {
  const { kind, text, state, isCut, attachments } = message;
  const body = (
    <>
      {text && <Prose text={text} />}
      {isCut && <p class="meta">{step ? <a href={step}>The rest is in the timeline</a> : "The rest is not shown"}</p>}
      <Files names={attachments} />
    </>
  );
  if (kind === "system" || state === "rejected") {
    return (
      <details class="unsaid">
        <summary>{kind === "system" ? "System message" : "A draft that was rejected"}</summary>
        {body}
      </details>
    );
  }
  return (
    <div class={kind === "user" ? "said" : "reply"} data-state={state}>
      <span class={kind === "question" ? "label" : "unseen"}>{SPEAKERS[kind]}</span>
      {body}
    </div>
  );
}

function Files({ names }: { names: readonly string[] | undefined }): VNode | null {
  if (!names) return null;
  return (
    <p class="meta">
      <Inline text={`Attached: ${names.join(", ")}`} length={5000} />
    </p>
  );
}

function Call({ call, step }: { call: CallEntry; step: string | undefined }): VNode {
  const { tool, args, outcome, result, error, rule, breach, isDuty, attachments } = call;
  const { label, tone, icon } = OUTCOMES[outcome];
  const duty = isDuty && ({ label: "Duty", tone: "neutral" } as const);
  const line = (
    <Summary
      {...{ icon, tone, name: tool }}
      flag={label ? { label, tone } : duty}
      preview={args !== "{}" && <InlineJson text={args} />}
    />
  );
  return (
    <div class="call" data-tone={tone}>
      {step ? <a href={step}>{line}</a> : line}
      {result !== undefined && (
        <p class="call-result">
          <span class="unseen">Result</span>
          <InlineJson text={result} />
        </p>
      )}
      {breach && <Explanation breach={breach} />}
      {error && !breach && (
        <p class="call-error">
          {rule && <RuleLink rule={rule} />}
          <Inline text={error} length={1000} />
        </p>
      )}
      <Files names={attachments} />
    </div>
  );
}
