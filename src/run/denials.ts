// A person's "no" stands for the rest of the run: if the model repeats the call, nobody is asked again.
import { equal } from "../base/json.ts";
import type { ValidCall } from "../check/arguments.ts";
import type { Hold } from "../check/hold.ts";
import type { CallState } from "../log/call-state.ts";
import type { Breach } from "../log/events.ts";
import type { Denial } from "../log/run-state.ts";
import { breachOfHolders } from "../log/steps.ts";
import type { Run } from "./run.ts";
import { isRefusal } from "./user-reply.ts";

/**
 * The denials that the model knew of when it made `call`, including those in its parent's run. If the user has written
 * since a denial, they may have changed their mind, so it no longer counts unless that message was a refusal too.
 */
export function standingDenials({ thread, parentDenials }: Run, call: CallState): Denial[] {
  const { denials, userReplies } = thread.run;
  const lastChange = userReplies.findLastIndex(({ text }) => !isRefusal(text));
  const own = denials.filter(({ position, replies }) => position <= call.position && replies > lastChange);
  return lastChange < 0 ? [...parentDenials, ...own] : own;
}

/** Why the call is denied without asking, if a person has already denied the same one. */
export function repeatedDenial(run: Run, call: CallState, { args }: ValidCall, hold: Hold): Breach | undefined {
  if (call.by !== "model") return undefined;
  const denial = standingDenials(run, call).findLast(({ asked, written }) => {
    // A generated default makes the arguments differ, though the model wrote the same ones.
    const isSameCall = asked.tool === call.tool && (equal(asked.args, args) || equal(written, call.proposal.args));
    return isSameCall && (asked.kind === "approval" || asked.question === hold.question);
  });
  if (!denial) return undefined;
  const { asked, reason } = denial;
  const lead = asked.kind === "approval" ? "A person has already denied" : "The user has already declined";
  const message = `${lead} this call, and was not asked again. ${reason}`.trimEnd();
  return breachOfHolders(hold.rules, message);
}
