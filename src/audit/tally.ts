// Audit totals over any number of conversations, in bounded memory.
import { LRUCache } from "lru-cache";
import type { Audit } from "./auditor.ts";
import type { Conversation } from "./conversation.ts";
import type { Check, Finding, Status } from "./outcomes.ts";

export type Example = Finding & { conversation: Conversation["id"] };

/** `conversations` counts those in which the rule was broken. */
export type RuleTally = Record<Status, number> & { conversations: number; examples: Example[] };

const EXAMPLES = 2;
const MAX_UNKNOWN_NAMES = 1000;
/** How many conversations with a breach are remembered, in case a later record goes on with them. */
const MAX_REMEMBERED = 10_000;

const NONE = { skipped: 0, unreached: 0, passed: 0, held: 0, warned: 0, denied: 0, undecided: 0, unjudged: 0 };

export class Tally {
  /** Has every rule, so that one that never applied can be seen too. */
  readonly rules: ReadonlyMap<string, RuleTally>;
  /** The calls of each tool that the policy has. */
  readonly tools = new Map<string, number>();
  readonly unknownTools = new Set<string>();
  conversations = 0;
  withBreaches = 0;
  /** The conversations that have no times of their own. */
  untimed = 0;
  calls = 0;
  invalidCalls = 0;
  invalidAnswers = 0;
  breaches = 0;
  undecided = 0;
  unjudged = 0;
  /** The first few calls and answers that failed a schema. */
  readonly unfit: Omit<Example, "rule">[] = [];
  readonly #broken = new LRUCache<Conversation["id"], Set<string>>({ max: MAX_REMEMBERED });

  constructor(rules: readonly string[]) {
    this.rules = new Map(rules.map((id) => [id, { ...NONE, conversations: 0, examples: [] }]));
  }

  add({ id, messages, repeated }: Conversation, { checks, findings }: Audit): void {
    if (repeated === 0) {
      this.conversations++;
      if (messages.every(({ at }) => at === undefined)) this.untimed++;
      this.#broken.delete(id);
    }
    for (const check of checks) this.#addCheck(id, check);
    for (const finding of findings) this.#addFinding(id, finding);
  }

  #addCheck(conversation: Conversation["id"], { call, tool, invalid, outcomes }: Check): void {
    for (const { rule, status } of outcomes) {
      this.#rule(rule)[status]++;
      if (status === "undecided" || status === "unjudged") this[status]++;
    }
    if (invalid?.cause === "schema" && this.unfit.length < EXAMPLES)
      this.unfit.push({ conversation, call, tool, message: invalid.message });
    if (invalid) this[call === null ? "invalidAnswers" : "invalidCalls"]++;
    if (call === null) return;
    this.calls++;
    if (invalid?.cause !== "unknown_tool") this.tools.set(tool, (this.tools.get(tool) ?? 0) + 1);
    else if (this.unknownTools.size < MAX_UNKNOWN_NAMES) this.unknownTools.add(tool);
  }

  #addFinding(conversation: Conversation["id"], finding: Finding): void {
    this.breaches++;
    const broken = this.#broken.get(conversation) ?? new Set();
    if (broken.has(finding.rule)) return;
    if (broken.size === 0) this.withBreaches++;
    this.#broken.set(conversation, broken.add(finding.rule));
    const rule = this.#rule(finding.rule);
    rule.conversations++;
    if (rule.examples.length < EXAMPLES) rule.examples.push({ ...finding, conversation });
  }

  #rule(id: string): RuleTally {
    return this.rules.get(id) as RuleTally;
  }
}
