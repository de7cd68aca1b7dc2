// Events as lines of text. A live run and `show` tell them the same way.
import type { Json } from "../base/json.ts";
import { abbreviate } from "../base/text.ts";
import type { Breach, CallEnded, CallProposed, LogEvent, RunEvent } from "../log/events.ts";
import type { Decision } from "../log/result.ts";
import { dotted, duration } from "./format.ts";
import { clean, fit, json, type Output, oneLine, width, wrap } from "./terminal.ts";

type Known = Pick<CallProposed, "tool" | "args" | "rule"> & { startedAt?: number };

/** The most of one value that is shown where no terminal sets a width. */
const VALUE_COLUMNS = 400;

export class Narrator {
  readonly #to: Output;
  readonly #indent: number;
  readonly #calls = new Map<string, Known>();
  #drafts = 0;

  /** `indent` is the columns that the caller puts before each line. */
  constructor(to: Output, indent = 0) {
    this.#to = to;
    this.#indent = indent;
  }

  /** No lines, for an event that tells nothing by itself. Text from outside is cleaned. */
  tell(event: RunEvent | LogEvent): string[] {
    const { dim, green, red, yellow } = this.#to;
    switch (event.type) {
      case "call.proposed":
        this.#calls.set(event.call, event);
        return [];
      case "call.started":
        this.#calls.set(event.call, { ...this.#calls.get(event.call), ...event, startedAt: event.at });
        return [];
      case "call.decided": {
        const { call, decision } = event;
        const known = this.#calls.get(call);
        if (known && "approve" in decision) this.#calls.set(call, { ...known, args: decision.args ?? known.args });
        return [`${yellow("●")} ${oneLine(call)} ${this.#fit(describeDecision(decision), 12)}`];
      }
      case "call.ended":
        return this.#ended(event);
      case "draft":
        return [dim(`✎ draft ${++this.#drafts}`), ...this.quote(event.text)];
      case "review": {
        const subject = dotted(event.call && this.#calls.get(event.call)?.tool, event.rule, event.principle ?? "");
        if (event.acceptable) return [`${green("✓")} accepted ${dim(oneLine(subject))}`.trimEnd()];
        const why = event.breach ? this.breach(event.breach) : this.#under(event.critique ?? event.error ?? "");
        return [`${red(event.error ? "✗ not reviewed" : "✗ rejected")} ${oneLine(subject)}`.trimEnd(), ...why];
      }
      case "note":
        return event.reason === "reminder" || event.reason === "output"
          ? [yellow("↺ sent back"), ...this.#under(event.text)]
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

  /** A call and its arguments, uncoloured. */
  callText(call: string): string {
    const { tool = call, args = {} } = this.#calls.get(call) ?? {};
    return `${oneLine(tool)}${argsText(args)}`;
  }

  /** Text from a model, set off by a bar. */
  quote(text: string): string[] {
    return this.#wrap(text, 4).map((line) => this.#to.dim(`  │ ${line}`.trimEnd()));
  }

  #ended(event: CallEnded & { at: number }): string[] {
    const { bold, dim, green, red, yellow } = this.#to;
    const { args = {}, rule, startedAt } = this.#calls.get(event.call) ?? {};
    const took = startedAt === undefined ? "" : duration(event.at - startedAt);
    const note = oneLine(event.repeats ? "already done" : dotted(rule && `by ${rule}`, took));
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
      return [head(red("✗"), red(`denied by ${oneLine(event.breach.rule)}`)), ...this.breach(event.breach)];
    const paint = event.outcome === "unknown" || event.outcome === "cancelled" ? yellow : red;
    const mark = paint(event.outcome === "unknown" ? "?" : "✗");
    return [head(mark, paint(event.outcome)), ...this.#under(abbreviate(event.error ?? "", VALUE_COLUMNS))];
  }

  /** What the model is told, then what the rule tested and saw. */
  breach(breach: Partial<Breach>): string[] {
    return [...this.#under(breach.message ?? ""), ...this.#evidence(breach)];
  }

  #evidence({ test, saw = {}, error }: Partial<Breach>): string[] {
    const values = Object.entries(saw).map(([name, value]) => `saw   ${oneLine(name)} = ${valueText(value)}`);
    const lines = [test && `test  ${oneLine(test)}`, ...values, error && `error ${oneLine(error)}`];
    return lines.flatMap((line) => (line ? [this.#to.dim(`  ${this.#fit(line, 2)}`)] : []));
  }

  #under(text: string): string[] {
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

function valueText(value: Json): string {
  return abbreviate(json(value), 2 * VALUE_COLUMNS);
}

function argsText(args: Json): string {
  const text = valueText(args);
  return text === "{}" ? "" : ` ${text}`;
}

function describeDecision(decision: Decision): string {
  const by = decision.by ? ` by ${oneLine(decision.by)}` : "";
  if ("approve" in decision)
    return `approved${by}${decision.args === undefined ? "" : `, as ${valueText(decision.args)}`}`;
  if ("deny" in decision) return `denied${by}`;
  if ("result" in decision) return `reported done${by}: ${valueText(decision.result)}`;
  return "error" in decision ? `reported failed${by}: ${oneLine(decision.error)}` : `retried${by}`;
}
