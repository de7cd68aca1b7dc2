import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { isUnfinished } from "../../src/log/summary.ts";
import type { Timeline } from "../../src/log/timeline.ts";
import { request, runPath } from "../api/client.ts";
import type { RunProps } from "../api/follow.ts";
import { refresh } from "../api/poll.ts";
import { useAction } from "../ui/action.ts";
import { Badge, Problem, STATUSES } from "../ui/parts.tsx";
import { Prose } from "../ui/text.tsx";

/** Why a run gave no answer, if it ended without one. */
export function Failure({ ending }: Pick<Timeline, "ending">): VNode | null {
  if (!ending || !("error" in ending)) return null;
  const badge = STATUSES[ending.status];
  return (
    <div class="failure" data-tone={badge.tone}>
      <div class="actions">
        <Badge {...badge} />
        <code>{ending.error.code}</code>
      </div>
      <Prose text={ending.error.message} />
    </div>
  );
}

/** Asks first, since a cancelled run cannot be resumed. */
export function Cancel({ run, reload }: RunProps): VNode | null {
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
