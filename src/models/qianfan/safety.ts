import type { Emit } from "../http/dialect.ts";
import type { Reply } from "../model.ts";
import type { Fields } from "../wire/json.ts";

/**
 * Qianfan sends a safety flag with each reply: 0 is safe, 1 is low risk, 2 ends the conversation,
 * 3 must not be shown and 4 must be withdrawn.
 */
export class Safety {
  readonly #on: Emit;
  #flag = 0;
  #shown = false;

  constructor(on: Emit) {
    this.#on = on;
  }

  /** Call this with a chunk before emitting its content. */
  note({ flag, need_clear_history: unsafe }: Fields): void {
    this.#flag = Math.max(this.#flag, Number(flag) || 0, unsafe === true ? 2 : 0);
    if (this.#flag < 3 || !this.#shown) return;
    this.#shown = false;
    this.#on({ type: "restart", reason: "Qianfan withdrew the reply as unsafe." });
  }

  readonly emit: Emit = (delta) => {
    if (this.#flag >= 3) return;
    this.#shown = true;
    this.#on(delta);
  };

  apply(reply: Reply): Reply {
    if (this.#flag < 2) return reply;
    const parts = reply.parts.filter((part) => this.#flag === 2 && part.type !== "call");
    return { ...reply, parts, stop: "filtered", rawStop: `flag ${this.#flag}` };
  }
}
