// One run: what was asked, what it cost, what happened and how it ended.
import type { VNode } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { useRun } from "../api/follow.ts";
import { href } from "../route.ts";
import { compact, count, dollars, duration, moment } from "../ui/format.ts";
import { Badge, Field, STATUSES, type Tone, Unloaded } from "../ui/parts.tsx";
import { Data, Inline, Prose } from "../ui/text.tsx";
import { useNow } from "../ui/time.tsx";
import { Attachments, Passage, type Scene } from "./details.tsx";
import { Cancel, Failure } from "./ending.tsx";
import { coverage, type Step, Timeline } from "./timeline.ts";
import { Waterfall } from "./waterfall.tsx";
import "./run.css";

const TITLE_CHARS = 200;

export function RunView({ id, step }: { id: string; step?: number }): VNode {
  const { data: run, error, reload } = useRun(id);
  return run ? <Loaded run={run} reload={reload} step={step} /> : <Unloaded error={error} />;
}

function Loaded({ step, ...scene }: Scene & { step?: number }): VNode {
  const { run } = scene;
  const timeline = useMemo(() => new Timeline(run.events), [run.events]);
  const { start, ending } = timeline;
  const total = timeline.elapsedAt(useNow(ending ? undefined : 250));
  const answer = ending?.status === "done" ? ending.text : run.live.text;
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    if (step === undefined) heading.current?.focus();
  }, []);

  return (
    <div class="run">
      <header class="run-head">
        <div class="actions">
          <span role="status" aria-label="Status">
            <Badge {...STATUSES[run.status]} />
          </span>
          <code class="muted">{run.id}</code>
          <Cancel {...scene} />
        </div>
        <h1 tabIndex={-1} ref={heading}>
          <Inline text={run.input || "No input"} length={TITLE_CHARS} />
        </h1>
        <p class="meta">
          <span>{moment(run.startedAt)}</span>
          {run.agent && <span>{run.agent}</span>}
          {run.owner && <span>for {run.owner}</span>}
          <a href={href("runs", { thread: run.thread, run: run.id })}>
            Thread <Inline text={run.thread} length={60} />
          </a>
          {run.parent && <a href={href("runs", { run: run.parent })}>Parent run</a>}
        </p>
      </header>
      <Totals timeline={timeline} total={total} />
      {start && start.input.length > TITLE_CHARS && <Passage label="Input" text={start.input} />}
      <Attachments list={start?.attachments} />
      <Passage label="Principles of this run" text={start?.principles?.join("\n")} />
      {start?.context !== undefined && (
        <Field label="Context">
          <Data value={start.context} />
        </Field>
      )}
      <Waterfall {...scene} timeline={timeline} total={total} target={step} />
      <Passage label="Reasoning" text={run.live.reasoning} />
      {answer && (
        <section class="answer" aria-label="Answer">
          <h2>Answer</h2>
          <Prose text={answer} />
        </section>
      )}
      <Failure ending={ending} />
    </div>
  );
}

function Totals({ timeline, total }: { timeline: Timeline; total: number }): VNode {
  const { steps, usage } = timeline;
  const of = (...kinds: Step["kind"][]): Step[] => steps.filter(({ kind }) => kinds.includes(kind));
  const timeIn = (some: Step[]): string =>
    duration(
      coverage(
        some.map(({ span }) => span),
        total,
      ),
    );
  const waited = steps.reduce((sum, step) => sum + (step.kind === "wait" ? step.ms : 0), 0);
  const [replies, calls, reviews] = [of("model"), of("call"), of("draft", "judge")];
  return (
    <dl class="totals">
      <Total label="Duration" value={duration(total)} note={waited > 0 ? `+ ${duration(waited)} paused` : "of work"} />
      <Total label="Model" tone="model" value={timeIn(replies)} note={count(replies.length, "request")} />
      <Total label="Tools" tone="tool" value={timeIn(calls)} note={count(calls.length, "call")} />
      <Total label="Review" tone="review" value={timeIn(reviews)} note={count(reviews.length, "check")} />
      <Total
        label="Tokens"
        value={compact(usage.input + usage.output)}
        note={`${compact(usage.input)} in, ${compact(usage.output)} out`}
      />
      <Total
        label="Cost"
        value={usage.cost === undefined ? "–" : dollars(usage.cost)}
        note={usage.cost === undefined ? "no price known" : `${compact(usage.cached)} tokens cached`}
      />
    </dl>
  );
}

function Total({ label, value, note, tone }: { label: string; value: string; note: string; tone?: Tone }): VNode {
  return (
    <div>
      <dt>
        {tone && <span class="swatch" data-tone={tone} />}
        {label}
      </dt>
      <dd class="total">{value}</dd>
      <dd class="muted">{note}</dd>
    </div>
  );
}
