// Audit totals over any number of conversations, in constant memory.
import type { Audit, Finding } from "./auditor.ts";

export type Example = Finding & { conversation: string | number };
type RuleTally = { breaches: number; conversations: number; approvals: number; examples: Example[] };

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

  constructor(rules: readonly string[]) {
    this.rules = new Map(rules.map((id) => [id, { breaches: 0, conversations: 0, approvals: 0, examples: [] }]));
  }

  add(conversation: string | number, { findings, calls, invalid, invalidAnswers, approvals }: Audit): void {
    this.conversations++;
    this.withBreaches += Math.min(findings.length, 1);
    this.calls += calls;
    this.invalid += invalid;
    this.invalidAnswers += invalidAnswers;
    this.breaches += findings.length;
    for (const [id, rule] of this.rules) {
      const own = findings.filter((finding) => finding.rule === id);
      rule.approvals += approvals.filter((each) => each === id).length;
      rule.breaches += own.length;
      if (!own[0]) continue;
      rule.conversations++;
      if (rule.examples.length < EXAMPLES) rule.examples.push({ ...own[0], conversation });
    }
  }
}
