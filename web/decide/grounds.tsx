// What a person needs to know to decide a call.
import type { VNode } from "preact";
import type { Question } from "../../src/log/steps.ts";
import type { RunSummary } from "../../src/server/api.ts";
import { Inline } from "../ui/text.tsx";

export function Grounds({ run }: { run: RunSummary; question: Question }): VNode | null {
  if (!run.owner) return null;
  return (
    <p class="muted">
      <Inline text={`Asked for by ${run.owner}`} />
    </p>
  );
}
