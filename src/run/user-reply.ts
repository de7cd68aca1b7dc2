// A thread's next message, taken as the reply to a question that its run waits on.
import { BylawError } from "../base/errors.ts";
import { equal, toJson } from "../base/json.ts";
import { releaseUnsent } from "../log/call-state.ts";
import type { EventBody, UserReplied } from "../log/events.ts";
import { withoutReminders } from "../log/messages.ts";
import type { Decision, Pending } from "../log/result.ts";
import type { RunState } from "../log/run-state.ts";
import type { Thread } from "../log/thread.ts";
import { fold } from "../rules/tokens.ts";
import type { Journal } from "./journal.ts";

export type UserReply = Omit<UserReplied, "type"> & {
  /** What the run waited for when the message came. */
  asked: readonly Pending[];
  /** The question that the user saw, where that is known. Assent then confirms no other. */
  saw?: Pick<Pending, "call" | "question">;
  by?: string;
};

const ASSENT = `yes, y, yes please, yeah, yep, ok, okay, sure, go ahead, confirm, confirmed, i confirm,
  sí, si, sì, sim, confirmo, oui, d'accord, ja, tak, evet, ya, да, так, نعم, हाँ, हां,
  是, 是的, 好, 好的, 对, 對, 可以, 确认, 確認, 确定, 確定, 同意, はい, 네, 예`.split(/,\s+/);

const REFUSALS = `no, n, nope, nah, not, never, don't, dont, do not, stop, cancel, deny, decline,
  não, nao, non, nein, nee, nie, nej, hayır, tidak, нет, ні, لا, नहीं,
  不, 不要, 不用, 不行, 不是, 否, 取消, いいえ, 아니요, 아니오`.split(/,\s+/);

/** Whether a message opens with a word of refusal, as "No, leave it" does. */
export function isRefusal(text: string): boolean {
  return opensWith(text, REFUSALS);
}

/** Whether a message opens with a word of assent, as "Yes, do that" does. That is not enough to confirm a call. */
export function opensWithAssent(text: string): boolean {
  return opensWith(text, ASSENT);
}

function opensWith(text: string, phrases: readonly string[]): boolean {
  const words = (phrase: string): string =>
    `${fold(phrase)
      .replace(/[\s\p{P}]+/gu, " ")
      .trim()} `;
  const said = words(text);
  return phrases.some((phrase) => said.startsWith(words(phrase)));
}

export function confirmationsIn(pending: readonly Pending[] = []): Pending[] {
  return pending.filter(({ kind }) => kind === "confirmation");
}

/** A question mark is kept, since "yes?" is no assent. */
function normalize(text: string): string {
  return fold(text)
    .replace(/^[\s¡]+|(?<![\s.!。।])[\s.!。।]+$/gu, "")
    .replace(/[\s,、]+/g, " ");
}

/**
 * Assent confirms one call, the first, since nothing says that it was meant for more. Anything else declines them all.
 * Throws `thread_busy` if the run no longer asks what the message replied to.
 */
export function decisionsFor(reply: UserReply, thread: Thread, run: RunState, words: readonly string[] = ASSENT) {
  const asked = confirmationsIn(reply.asked);
  if (run.ending?.status !== "paused" || !equal(confirmationsIn(thread.pendingOf(run)), asked)) {
    throw new BylawError("thread_busy", `${run.id} has gone on since its question was asked. Send the message again.`);
  }
  const { attachments = [], saw, by } = reply;
  const text = withoutReminders(reply.text);
  const first = saw ? asked.find(({ call, question }) => call === saw.call && question === saw.question) : asked[0];
  const isAssent = attachments.length === 0 && words.map(normalize).includes(normalize(text));
  const isInTime = (first?.expiresAt ?? Infinity) > Date.now();
  const isDeclined = !isAssent || !isInTime;
  const decision: Decision = isDeclined ? { deny: "", by } : { confirm: true, by };
  const decided = isDeclined ? asked : asked.filter((each) => each === first);
  return { isDeclined, decisions: Object.fromEntries(decided.map(({ call }) => [call, decision])) };
}

/** The model's calls that have yet to start are dropped, so that it reads the message before anything more is done. */
export function logDeclining(
  journal: Journal,
  { text, ownWords, attachments, context, principles }: Omit<UserReplied, "type">,
): void {
  const { thread } = journal;
  for (const call of thread.callsOf(thread.run)) {
    // In a paused run, a call that is running is one that a client has yet to be sent.
    if (call.outcome !== "pending" || call.by !== "model" || (call.started && !call.running)) continue;
    const outcome = { outcome: "cancelled", error: "The user sent a message before this call ran." } as const;
    journal.record({ type: "call.ended", call: call.id, tool: call.tool, ...outcome, ...releaseUnsent(call) });
  }
  journal.record(toJson({ type: "user.replied", text, ownWords, attachments, context, principles }) as EventBody);
}
