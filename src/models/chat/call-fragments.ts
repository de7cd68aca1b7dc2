// Finds the call that a streamed fragment belongs to. Servers reuse, omit or change both `index` and `id`.
import { badReply } from "../http/classify.ts";
import type { OpenCall, ReplyBuilder } from "../wire/reply.ts";

export type Fragment = { index: number | undefined; id: string; name: string; text: string };

export class CallFragments {
  readonly #reply: ReplyBuilder;
  readonly #byIndex = new Map<number | undefined, OpenCall>();
  readonly #byId = new Map<string, OpenCall>();
  /** Finished calls whose name has come again. Further arguments for one may belong to a new call, or to a repeat. */
  readonly #namedAgain = new Set<OpenCall>();
  #latest: OpenCall | undefined;

  constructor(reply: ReplyBuilder) {
    this.#reply = reply;
  }

  /** The fragment's call, opened if it is new. */
  callOf(fragment: Fragment): OpenCall {
    const { index, id, name, text } = fragment;
    let call = (name ? this.#named(fragment) : this.#nameless(fragment)) ?? this.#reply.openCall(name, id, index);
    if (name && call.name && call.pieces.isClosed) this.#namedAgain.add(call);
    if (this.#namedAgain.has(call) && text.trim() !== "") {
      // With neither an id nor an index, nothing says that two whole objects are one call.
      const isLabelled = index !== undefined || Boolean(call.providerId);
      if (isLabelled && call.pieces.isContinuedBy(text)) this.#namedAgain.delete(call);
      else call = this.#reply.openCall(call.name, name ? id : (call.providerId ?? ""), index);
    }
    call.name ||= name;
    call.providerId ||= id;
    this.#byIndex.set(index, call);
    if (id) this.#byId.set(id, call);
    this.#latest = call;
    return call;
  }

  /** A fragment with a name starts a new call, unless the server sends the name on every fragment or late. */
  #named({ index, id, name }: Fragment): OpenCall | undefined {
    const call = index === undefined && id ? this.#byId.get(id) : this.#byIndex.get(index);
    return call && !differ(call.providerId, id) && !differ(call.name, name) ? call : undefined;
  }

  #nameless({ index, id, text }: Fragment): OpenCall | undefined {
    const atIndex = index === undefined ? undefined : this.#byIndex.get(index);
    if (atIndex && !differ(atIndex.providerId, id)) return atIndex;
    // A new id with no name, in the middle of a call, is from a server that makes one up for each fragment.
    const isOver = atIndex?.pieces.isClosed && !atIndex.pieces.isContinuedBy(text);
    if (id) return this.#byId.get(id) ?? (isOver ? undefined : atIndex);
    const unfinished = this.#reply.calls.filter((call) => !call.pieces.isClosed);
    if (unfinished.length > 1) throw badReply("A piece of a call's arguments could belong to several calls.");
    return unfinished[0] ?? (index === undefined ? this.#latest : undefined);
  }
}

function differ(known: string | undefined, given: string): boolean {
  return Boolean(known && given) && known !== given;
}
