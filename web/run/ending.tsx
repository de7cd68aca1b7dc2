import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { isUnfinished } from "../../src/log/summary.ts";
import { request, runPath } from "../api/client.ts";
import { refresh } from "../api/poll.ts";
import { useAction } from "../ui/action.ts";
import { Badge, Problem, STATUSES } from "../ui/parts.tsx";
import { Prose } from "../ui/text.tsx";
import type { Scene } from "./details.tsx";
import type { Timeline } from "./timeline.ts";

/** Why a run gave no answer, if it ended without one. */
export function Failure({ ending }: Pick<Timeline, "ending">): VNode | null {
  if (!ending || !("error" in ending)) return null;
  const look = STATUSES[ending.status];
  return (
    <div class="failure" data-tone={look.tone}>
      <div class="actions">
        <Badge {...look} />
        <code>{ending.error.code}</code>
      </div>
      <Prose text={ending.error.message} />
    </div>
  );
}

/** Asks first, since a cancelled run cannot be resumed. */
export function Cancel({ run, reload }: Scene): VNode | null {
  const [isAsking, setAsking] = useState(false);
  const { isBusy, error, attempt } = useAction();
  if (!isUnfinished(run.status) || run.parent) return null;

  const cancel = async (): Promise<void> => {
    await request(`${runPath(run.id)}/cancel`, { body: {} });
    refresh();
    reload();
  };
  return (
    <div class="actions cancel">
      <Problem message={error} />
      {isAsking && (
        <button type="button" class="button small danger" aria-disabled={isBusy} onClick={() => attempt(cancel)}>
          Cancel it for good
        </button>
      )}
      <button type="button" class="button small" onClick={() => setAsking(!isAsking)}>
        {isAsking ? "Keep it" : "Cancel run"}
      </button>
    </div>
  );
}
