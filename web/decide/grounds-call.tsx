// The evidence for a call that no longer waits, in a timeline.
import type { VNode } from "preact";
import type { CallGrounds } from "../../src/server/runs/card-schemas.ts";
import { runPath } from "../api/client.ts";
import { useRead } from "../api/poll.ts";
import { withQuery } from "../route.ts";
import { Field, Problem } from "../ui/parts.tsx";
import { Limits, NOT_RECORDED, Rule } from "./grounds-parts.tsx";

type Props = {
  run: string;
  call: string;
  /** It is read again when this changes. */
  version?: unknown;
};

/** A denial, a warning and a call of `fresh()` have steps of their own, and so are left out. */
export function CallRules({ run, call, version }: Props): VNode | null {
  const { data, error } = useRead<CallGrounds>(withQuery(`${runPath(run)}/evidence`, { call }), version);
  if (!data?.verdict) return <Problem message={error} />;
  const { held, passed, skipped, limits } = data;
  const remark = remarkOn(data);
  return (
    <>
      {(remark || held.length + passed.length + skipped.length > 0) && (
        <Field label="Rules">
          <ul class="ground-list">
            {held.map((report) => (
              <Rule report={report} as="held" remark="held it" />
            ))}
            {passed.map((report) => (
              <Rule report={report} as="passed" remark="passed" />
            ))}
            {skipped.map((report) => (
              <Rule report={report} as="skipped" remark="did not apply" />
            ))}
            {remark && <li class="muted">{remark}</li>}
          </ul>
        </Field>
      )}
      {limits.length > 0 && (
        <Field label="Limits">
          <Limits limits={limits} />
        </Field>
      )}
    </>
  );
}

function remarkOn({ verdict, policy, hasReadings, held, warned, passed, skipped, limits }: CallGrounds): string {
  if (!policy || (held.length > 0 && !hasReadings)) return NOT_RECORDED;
  if (verdict !== "allowed") return "";
  if (!hasReadings) return "No rule stopped this read.";
  return [warned, passed, skipped, limits].flat().length === 0 ? "No rule applied." : "";
}
