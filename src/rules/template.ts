// A `message` or a question: text in which `{{ expression }}` gives a value.
import type { Path } from "../base/errors.ts";
import type { Scope } from "./definition.ts";
import { type Diagnostics, type Environment, type Expressions, mergeUses, type Uses } from "./expressions.ts";
import type { Frame, Program } from "./frame.ts";
import { compileFunction } from "./functions.ts";
import { asJson, expect } from "./values.ts";

export type TemplateSource = string | ((scope: Scope) => unknown);

/** `text` is set if the template has no values, and so needs no rendering. */
export type Template = Uses & { text?: string; render(frame: Frame): string };

export type TemplateOptions = Diagnostics & {
  expressions: Expressions;
  environment: Environment;
  /**
   * People act on a question, so a faulty expression in one is a fault, and a failing one an error. A message is
   * still worth giving: its faulty expressions stay as text, and its failing ones read "(unknown)".
   */
  isQuestion: boolean;
  typedArgs?: boolean;
};

/** With these, a value that a model wrote could pose as a line of its own, or reverse the text beside it. */
const LAYOUT = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu;

export function compileTemplate(source: TemplateSource, path: Path, options: TemplateOptions): Template {
  const tolerant = (render: Template["render"], fallback: string): Template["render"] => {
    if (options.isQuestion) return render;
    return (frame) => {
      try {
        return render(frame);
      } catch {
        return fallback;
      }
    };
  };
  if (typeof source === "function") {
    const run = compileFunction(source, options);
    return {
      reads: "everything",
      calls: [],
      render: tolerant((frame) => expect("string", run(frame), "The text").replace(LAYOUT, " "), ""),
    };
  }
  const parts = split(source, path, options);
  const single = /(?<!\{)\{\s*(args|context)\.[^{}]*\}(?!\})/.exec(
    parts.filter((part) => typeof part === "string").join(" "),
  );
  if (single) {
    const message = `${single[0]} stays as text. For its value, write {${single[0]}}.`;
    options.notices.push({ level: "warning", path, offset: source.indexOf(single[0]), message });
  }
  const pieces = parts.map((part) =>
    typeof part === "string" ? () => part : tolerant((frame) => textOf(part.run, frame), "(unknown)"),
  );
  const values = parts.filter((part) => typeof part !== "string");
  const render = (frame: Frame): string => pieces.map((piece) => piece(frame)).join("");
  return { ...mergeUses(values), render, ...(values.length === 0 && { text: source }) };
}

function textOf(run: Program, frame: Frame): string {
  const value = asJson(run(frame), frame.meter);
  return (typeof value === "string" ? value : JSON.stringify(value)).replace(LAYOUT, " ");
}

function split(source: string, path: Path, options: TemplateOptions): (string | (Uses & { run: Program }))[] {
  const parts: ReturnType<typeof split> = [];
  let taken = 0;
  for (let open = source.indexOf("{{"); open >= 0; open = source.indexOf("{{", Math.max(open + 1, taken))) {
    const start = open + 2;
    const found = expressionAt(source, start, path, options);
    const inSource = <T extends { offset?: number }>(each: T): T => ({ ...each, offset: start + (each.offset ?? 0) });
    const faults = found?.faults.map(inSource) ?? [{ path, offset: open, message: 'This "{{" has no "}}" to end it.' }];
    if (found && faults.length === 0) {
      options.notices.push(...found.notices.map(inSource));
      parts.push(source.slice(taken, open), found.compiled);
      taken = found.end + 2;
    } else if (options.isQuestion) {
      options.faults.push(...faults);
      return [];
    } else if (found && faults[0]) {
      const message = `These braces stay as text, since they hold no valid expression. ${faults[0].message}`;
      options.notices.push({ ...faults[0], level: "warning", message });
    }
  }
  return [...parts, source.slice(taken)];
}

/** An expression may itself hold "}}", in a map or a string. So it ends at the first "}}" at which it parses. */
function expressionAt(source: string, start: number, path: Path, { expressions, environment }: TemplateOptions) {
  let first: (ReturnType<Expressions["attempt"]> & { end: number }) | undefined;
  for (let end = source.indexOf("}}", start); end >= 0; end = source.indexOf("}}", end + 1)) {
    const attempt = { ...expressions.attempt(source.slice(start, end), path, environment), end };
    if (attempt.isParsed) return attempt;
    first ??= attempt;
  }
  return first;
}
