import { useRef, useState } from "preact/hooks";
import { messageOf } from "../../src/base/errors.ts";

export type Action = {
  isBusy: boolean;
  error?: string;
  /** Does nothing while earlier work is under way. What `work` throws becomes `error`. */
  attempt(work: () => Promise<void>): void;
};

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "attempt">>({ isBusy: false });
  const isBusy = useRef(false);
  async function attempt(work: () => Promise<void>): Promise<void> {
    if (isBusy.current) return;
    isBusy.current = true;
    setState({ isBusy: true });
    const error = await work().then(() => undefined, messageOf);
    isBusy.current = false;
    setState({ isBusy: false, error });
  }
  return { ...state, attempt };
}
