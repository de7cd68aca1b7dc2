// One evaluation of one rule: what it can read, and a record of what it did read.
import type { JsonObject } from "../base/json.ts";
import type { History, ReplyRecord } from "../log/history.ts";
import { textOf } from "../log/messages.ts";
import type { ReadyTool } from "../tools/toolbox.ts";
import type { Catalog } from "./catalog.ts";
import { Evidence } from "./evidence.ts";
import type { Facts } from "./facts.ts";
import { Meter, preview, type Value, type ValueMap } from "./values.ts";

/** A compiled expression or function. It throws where it cannot give a value. */
export type Program = (frame: Frame) => Value;

/** The variables that only some rules have. */
export const BOUND = ["args", "tool", "reply", "answer", "trigger", "item"] as const;
export const VARIABLES: readonly string[] = [...BOUND, "input", "lastAnswer", "context", "now"];
/** The variables and helpers that read what the user or the model wrote. */
export const CONVERSATION: readonly string[] = ["said", "input", "lastAnswer", "reply"];

/** The point in a thread at which a rule is evaluated. It reads the calls before the position `before`. */
export type Moment = {
  history: History;
  before: number;
  now: number;
  /** Absent for `outputFrom`, which is no rule. */
  facts?: Facts;
  /** What the tool's schema made of `args`, which may hold more than JSON. */
  value?: unknown;
  /** The call that is being checked, or the trigger, is withheld from the model. */
  isSecret?: boolean;
  /** Absent for a call of the runtime's. */
  reply?: ReplyRecord;
  /** For a guard that sub-agents inherit: all the calls so far, of its own agent and of those. */
  familyHistory?(setting: Setting): History;
} & { [Name in Exclude<(typeof BOUND)[number], "reply">]?: Value };

/** What is the same in every evaluation of one rule. */
export type Setting = {
  rule: string;
  lets: ReadonlyMap<string, Program>;
  tools: Catalog;
  runOnly: boolean;
  inherit: boolean;
};

/** A look-up that found nothing: no call with these `args`, or no object with these `fields`. */
export type Miss = { tools: readonly string[]; args?: ValueMap; fields?: ValueMap };

export class MissingLookup extends Error {
  readonly miss: Miss;

  constructor(miss: Miss) {
    super(`There is no successful call of ${describeMiss(miss)}.`);
    this.miss = miss;
  }
}

function describeMiss({ tools, args = {}, fields }: Miss): string {
  const names = tools.join(" or ") || "a tool with that tag";
  if (fields) return `${names} that returns ${JSON.stringify(preview(fields))}`;
  return Object.keys(args).length > 0 ? `${names} with ${JSON.stringify(preview(args))}` : names;
}

const MAX_SEEN = 16;

export class Frame {
  readonly moment: Moment;
  readonly setting: Setting;
  readonly meter: Meter;
  readonly history: History;
  readonly evidence: Evidence;
  /** The values of the loop variables of the expression that is running. */
  locals: Value[] = [];
  /** The tests for a call, such as `called`, that came out false. */
  readonly misses: Miss[] = [];
  /** The index in `misses` of a test to treat as true, to find out whether making that call would satisfy the rule. */
  supposed = -1;
  readContext = false;
  /** The tools that `fresh()` has run for this evaluation. */
  readonly toolsRead: ReadyTool[] = [];
  #readWithheldCall = false;
  readonly #seen = new Map<string, Value>();
  readonly #lets = new Map<string, () => Value>();
  readonly #letValues: Value[] = [];

  constructor(moment: Moment, setting: Setting, meter = new Meter()) {
    this.moment = moment;
    this.setting = setting;
    this.meter = meter;
    const family = setting.inherit ? moment.familyHistory?.(setting) : undefined;
    this.history = family ?? moment.history;
    this.evidence = new Evidence(this.history, family?.calls.length ?? moment.before, setting.runOnly, meter);
  }

  /** Whether it has read what only rules may see: the result of `fresh()`, or a call that is withheld from the model. */
  get readSecret(): boolean {
    return this.toolsRead.length > 0 || this.#readWithheldCall || this.evidence.matchedHidden;
  }

  /** A variable, or a name under `let`. */
  read(name: string): Value {
    const program = this.setting.lets.get(name);
    if (program) return this.#readLet(name, program);
    const { moment } = this;
    if (CONVERSATION.includes(name)) this.requireConversation(name);
    if (name === "input") return this.history.run.input;
    if (name === "lastAnswer") return moment.history.run.lastAnswer ?? "";
    if (name === "reply" && moment.tool !== undefined) return this.#readReply(moment.tool);
    if (name === "now") return new Date(moment.history.fixedNow ?? moment.now);
    if (name === "context") {
      this.readContext = true;
      return moment.history.run.context ?? {};
    }
    const value = name === "reply" ? undefined : moment[name as Exclude<(typeof BOUND)[number], "reply">];
    if (value === undefined) throw new Error(`This rule has no "${name}".`);
    if (moment.isSecret && (name === "args" || name === "trigger")) this.#readWithheldCall = true;
    return value;
  }

  /** An MCP proxy refuses such an expression when it starts, but cannot tell what a function will read. */
  requireConversation(name: string): void {
    const { run } = this.moment.history;
    if ("kind" in run && run.kind === "mcp") throw new Error(`An MCP proxy has no conversation for "${name}" to read.`);
  }

  /** Notes a test that found nothing, and gives its answer. */
  miss(miss: Miss): boolean {
    return this.misses.push(miss) - 1 === this.supposed;
  }

  /** Notes a value for the operator. The latest reads are kept, since they decided the verdict. */
  note(label: string, value: Value): Value {
    if (this.#seen.size === MAX_SEEN && !this.#seen.has(label)) {
      this.#seen.delete(this.#seen.keys().next().value as string);
    }
    this.#seen.set(label, value);
    return value;
  }

  saw(): JsonObject {
    return Object.fromEntries([...this.#seen].map(([label, value]) => [label, preview(value)]));
  }

  /** As `saw`, without the object or list behind a name under `let`. What the rule took from it is noted by that name. */
  sawBriefly(): JsonObject {
    const saw: JsonObject = {};
    for (const [label, value] of this.#seen) {
      if (typeof value === "object" && value && this.#letValues.includes(value) && !this.#lets.has(label)) continue;
      saw[label] = preview(value);
    }
    return saw;
  }

  /** A call of the runtime's is in no reply, so it stands alone. A read may be checked before its reply has ended. */
  #readReply(tool: Value): Value {
    const { reply, facts } = this.moment;
    if (!reply) return { calls: [tool], text: "" };
    if (!reply.parts) facts?.waitForReply();
    return { calls: [...reply.tools], text: textOf(reply.parts ?? []) };
  }

  /** Each name is worked out once, and a failure is remembered like a value. */
  #readLet(name: string, program: Program): Value {
    const known = this.#lets.get(name);
    if (known) return known();
    this.#lets.set(name, () => {
      throw new Error(`"${name}" is defined in terms of itself.`);
    });
    const { locals } = this;
    this.locals = [];
    try {
      const value = program(this);
      this.#lets.set(name, () => value);
      this.#letValues.push(value);
      return value;
    } catch (error) {
      this.#lets.set(name, () => {
        throw error;
      });
      throw error;
    } finally {
      this.locals = locals;
    }
  }
}
