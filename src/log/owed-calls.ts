// Pairs a timeline's calls with the duties that they were made for. The log says so only of the runtime's own calls.
import { canonical, isObject, pick } from "../base/json.ts";
import type { CallStep, Logged } from "./steps.ts";

type Duty = Logged<"duty.owed">;

export class OwedCalls {
  /** The first call that was made for each duty, by the `seq` of its event. */
  readonly firstCalls = new Map<number, CallStep>();
  /** The duties whose calls have not been made, by tool and arguments. */
  readonly #open = new Map<string, Duty[]>();
  /** Each set of arguments that a duty has fixed, so that a call finds its duties by key. */
  readonly #fixed = new Map<string, string[]>();

  /** `since` has the calls after its trigger. A duty is logged at the end of a step, so some may have met it already. */
  add(duty: Duty, since: readonly CallStep[]): void {
    for (const args of duty.calls) {
      const key = canonical([duty.tool, args]);
      this.#open.set(key, [...(this.#open.get(key) ?? []), duty]);
      this.#fixed.set(JSON.stringify(Object.keys(args)), Object.keys(args));
    }
    for (const call of since) if (call.started) this.meet(call, duty);
  }

  /** Marks a call that has started with each open duty, or just with `only`, whose arguments it has. */
  meet(call: CallStep, only?: Duty): void {
    const forms = [call.proposal?.args, call.args].filter((form) => isObject(form));
    for (const names of this.#fixed.values()) {
      for (const key of forms.map((form) => canonical([call.tool, pick(form, names)]))) {
        const open = this.#open.get(key) ?? [];
        const met = open.filter((duty) => duty === (only ?? duty));
        for (const { rule, seq } of met) {
          if (!call.owedUnder.includes(rule)) call.owedUnder.push(rule);
          if (!this.firstCalls.has(seq)) this.firstCalls.set(seq, call);
        }
        if (met.length > 0) this.#open.set(key, only ? open.filter((duty) => duty !== only) : []);
      }
    }
  }
}
