// Events as lines of text, for a live run and for `show` alike.
import type { Json } from "../base/json.ts";
import { abbreviate } from "../base/text.ts";
import type { Breach, LogEvent, RunEvent } from "../log/events.ts";
import type { Decision } from "../log/result.ts";
import { type CallStep, describeUse, EFFECT_WARNINGS, type Logged } from "../log/steps.ts";
import type { Timeline } from "../log/timeline.ts";
import { dotted, duration } from "./format.ts";
import { clean, fit, fitPair, json, type Output, oneLine, width, wrap } from "./terminal.ts";

/** The maximum width of one value, which matters when the output is not a terminal. */
const VALUE_COLUMNS = 400;

/** What to say of a call that started and has not ended. */
export const NO_RESULT: Partial<Record<CallStep["state"], string>> = {
  running: "no result yet",
  interrupted: "no result yet",
  dropped: "dropped with its reply",
  handedOver: "sent to the client",
};

export class Narrator {
  readonly #to: Output;
  readonly #indent: number;

  /** `indent` is the columns that the caller puts before each line. */
  constructor(to: Output, indent = 0) {
    this.#to = to;
    this.#indent = indent;
  }

  /** The lines, if any, for an event just added to `timeline`. Control characters in untrusted text are removed. */
  describe(event: RunEvent | LogEvent, timeline: Timeline): string[] {
    const { dim, green, red, yellow } = this.#to;
    const call = "call" in event && event.call ? timeline.calls.get(event.call) : undefined;
    switch (event.type) {
      case "call.decided":
        return [`${yellow("●")} ${oneLine(event.call)} ${this.#fit(describeDecision(event.decision), 12)}`];
      case "call.ended":
        return call ? this.#ended(call, event) : [];
      case "fact.read":
        return this.#read(event);
      case "limit.checked":
        return [dim(`≤ ${this.#fit(oneLine(`${event.rule}: ${describeUse(event)}`), 2)}`)];
      case "draft":
        return [dim(`✎ draft ${timeline.latestDraft?.number}`), ...this.quote(event.text)];
      case "review": {
        const subject = dotted(call?.tool, event.rule, event.principle ?? "");
        if (event.acceptable) return [`${green("✓")} accepted ${dim(oneLine(subject))}`.trimEnd()];
        const why = event.breach ? this.breach(event.breach) : this.#indented(event.critique ?? event.error ?? "");
        return [`${red(event.error ? "✗ not reviewed" : "✗ rejected")} ${oneLine(subject)}`.trimEnd(), ...why];
      }
      case "note":
        return event.reason === "reminder" || event.reason === "output"
          ? [yellow("↺ sent back"), ...this.#indented(event.text)]
          : [];
      case "warning":
        return [`${yellow("!")} ${oneLine(event.message)}`, ...(event.breach ? this.#evidence(event.breach) : [])];
      case "reply.dropped":
        return [dim(`↺ reply dropped: ${oneLine(event.reason)}`)];
      case "history.compacted":
        return [dim(`… ${event.messages} earlier messages were summarised`)];
      default:
        return [];
    }
  }

  /** Text from a model, set off by a bar. */
  quote(text: string): string[] {
    return this.#wrap(text, 4).map((line) => this.#to.dim(`  │ ${line}`.trimEnd()));
  }

  #read({ rule, tool, args, result = null, error, ms }: Logged<"fact.read">): string[] {
    const { dim, red } = this.#to;
    const note = oneLine(dotted(`read by ${rule}`, duration(ms)));
    const head = dim(`↳ ${this.#fit(callText({ tool, args }), width(note) + 4)}  ${note}`);
    return [
      head,
      error === undefined ? dim(`  ${this.#fit(valueText(result), 2)}`) : red(`  ${this.#fit(oneLine(error), 2)}`),
    ];
  }

  #ended({ args, proposal, started, deniedBy }: CallStep, event: Logged<"call.ended">): string[] {
    const { bold, dim, green, red, yellow } = this.#to;
    const took = started && duration(event.at - started.at);
    const note = oneLine(event.repeats ? "already done" : dotted(proposal?.rule && `by ${proposal.rule}`, took));
    const tool = abbreviate(oneLine(event.tool), 64);
    const head = (mark: string, label = ""): string => {
      const tail = [label, dim(note)].filter(Boolean).join("  ");
      return `${mark} ${bold(tool)}${this.#fit(argsText(args), width(tool + tail) + 4)}  ${tail}`.trimEnd();
    };
    if (event.outcome === "ok") {
      const result = event.result ?? null;
      return [
        head(green("✓")),
        ...(result === null || event.repeats ? [] : [dim(`  ${this.#fit(valueText(result), 2)}`)]),
      ];
    }
    if (event.breach)
      return [head(red("✗"), red(`denied by ${oneLine(deniedBy.join(", "))}`)), ...this.breach(event.breach)];
    const paint = event.outcome === "unknown" || event.outcome === "cancelled" ? yellow : red;
    const mark = paint(event.outcome === "unknown" ? "?" : "✗");
    const warning = this.#indented(EFFECT_WARNINGS[event.errorKind ?? "failed"] ?? "").map(yellow);
    return [
      head(mark, paint(event.outcome)),
      ...warning,
      ...this.#indented(abbreviate(event.error ?? "", VALUE_COLUMNS)),
    ];
  }

  /** What the model is told, then what the rule tested and saw. */
  breach(breach: Partial<Breach>): string[] {
    return [...this.#indented(breach.message ?? ""), ...this.#evidence(breach)];
  }

  #evidence({ test, saw = {}, error }: Partial<Breach>): string[] {
    const room = Math.min(VALUE_COLUMNS, this.#room(2)) - "saw   ".length;
    const values = Object.entries(saw).map(
      ([name, value]) => `saw   ${fitPair(oneLine(name), valueText(value), room)}`,
    );
    const lines = [test && `test  ${oneLine(test)}`, ...values, error && `error ${oneLine(error)}`];
    return lines.flatMap((line) => (line ? [this.#to.dim(`  ${this.#fit(line, 2)}`)] : []));
  }

  #indented(text: string): string[] {
    return text ? this.#wrap(text, 2).map((line) => `  ${line}`) : [];
  }

  #wrap(text: string, used: number): string[] {
    return wrap(clean(text).trim(), this.#room(used));
  }

  #fit(text: string, used: number): string {
    return fit(text, Math.min(VALUE_COLUMNS, this.#room(used)));
  }

  #room(used: number): number {
    return Math.max(20, this.#to.columns - this.#indent - used);
  }
}

/** A call and its arguments, uncoloured. */
export function callText({ tool, args }: Pick<CallStep, "tool" | "args">): string {
  return `${oneLine(tool)}${argsText(args)}`;
}

function valueText(value: Json): string {
  return abbreviate(json(value), 2 * VALUE_COLUMNS);
}

function argsText(args: Json): string {
  const text = valueText(args);
  return text === "{}" ? "" : ` ${text}`;
}

/** `show` writes out a value, and by default cuts a long one short. */
export function describeDecision(decision: Decision, show = valueText): string {
  const by = decision.by ? ` by ${oneLine(decision.by)}` : "";
  if ("approve" in decision) return `approved${by}${decision.args === undefined ? "" : `, as ${show(decision.args)}`}`;
  if ("confirm" in decision) return `confirmed${by}`;
  if ("deny" in decision) return `denied${by}`;
  if ("result" in decision) return `reported done${by}: ${show(decision.result)}`;
  return "error" in decision ? `reported failed${by}: ${oneLine(decision.error)}` : `retried${by}`;
}
