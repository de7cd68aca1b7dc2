import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../src/base/errors.ts";
import { isOnline, isUnreachable } from "../api/client.ts";
import { useCell } from "../cell.ts";

export type Action = {
  isBusy: boolean;
  error?: string;
  /** Does nothing while earlier work is under way. What `work` throws becomes `error`. */
  attempt(work: () => Promise<void>): void;
};

/**
 * An error lasts no longer than its cause. It goes when one of `inputs` changes, such as the text that it is about,
 * or when a server that could not be reached is back.
 */
export function useAction(inputs: readonly unknown[] = []): Action {
  const [isBusy, setBusy] = useState(false);
  const [failure, setFailure] = useState<{ error: unknown }>();
  const hasBegun = useRef(false);
  const online = useCell(isOnline);
  useEffect(() => setFailure(undefined), inputs);
  useEffect(() => {
    if (online) setFailure((before) => (isUnreachable(before?.error) ? undefined : before));
  }, [online]);

  async function attempt(work: () => Promise<void>): Promise<void> {
    if (hasBegun.current) return;
    hasBegun.current = true;
    setBusy(true);
    setFailure(undefined);
    await work().catch((error: unknown) => setFailure({ error }));
    hasBegun.current = false;
    setBusy(false);
  }
  return { isBusy, error: failure && messageOf(failure.error), attempt };
}
