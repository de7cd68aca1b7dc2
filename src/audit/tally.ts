// Audit totals over any number of conversations, in constant memory.
import type { Audit, Finding } from "./auditor.ts";

export type Example = Finding & { conversation: string | number };
type RuleTally = Record<"breaches" | "conversations" | "approval" | "confirmation" | "undecided", number> & {
  examples: Example[];
};

const EXAMPLES = 2;

export class Tally {
  /** Has every rule, so that one that never fires can be seen too. */
  readonly rules: ReadonlyMap<string, RuleTally>;
  conversations = 0;
  withBreaches = 0;
  calls = 0;
  invalid = 0;
  invalidAnswers = 0;
  breaches = 0;
  undecided = 0;

  constructor(rules: readonly string[]) {
    const none = { breaches: 0, conversations: 0, approval: 0, confirmation: 0, undecided: 0 };
    this.rules = new Map(rules.map((id) => [id, { ...none, examples: [] }]));
  }

  add(conversation: string | number, { findings, calls, invalid, invalidAnswers, waits, undecided }: Audit): void {
    this.conversations++;
    this.withBreaches += Math.min(findings.length, 1);
    this.calls += calls;
    this.invalid += invalid;
    this.invalidAnswers += invalidAnswers;
    this.breaches += findings.length;
    this.undecided += undecided.length;
    for (const [id, rule] of this.rules) {
      const own = findings.filter((finding) => finding.rule === id);
      for (const wait of waits) if (wait.rule === id) rule[wait.kind]++;
      rule.undecided += undecided.filter((each) => each === id).length;
      rule.breaches += own.length;
      if (!own[0]) continue;
      rule.conversations++;
      if (rule.examples.length < EXAMPLES) rule.examples.push({ ...own[0], conversation });
    }
  }
}
