import type { Model } from "bylaw";
import { type Script, scripted } from "bylaw/testing";
import { gate } from "./support.ts";

/** A model whose first reply is written by the test, piece by piece. `later` has its other replies. */
export function writer(later: Script = []) {
  const rest = scripted(later);
  const ending = gate(undefined);
  let emit: ((delta: { type: "text"; text: string }) => void) | undefined;
  let whole = "";
  const model: Model = {
    id: rest.id,
    async generate(request, on) {
      if (emit) return rest.generate(request, on);
      emit = on;
      await ending.step(request);
      return { parts: [{ type: "text", text: whole }], stop: "end", usage: { input: 10, output: 5, cached: 0 } };
    },
  };
  return {
    model,
    requests: rest.requests,
    /** Waits until the model has been asked. */
    async write(text: string): Promise<void> {
      await ending.reached;
      whole += text;
      emit?.({ type: "text", text });
    },
    end: ending.open,
  };
}
