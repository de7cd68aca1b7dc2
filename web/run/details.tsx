// What a step shows when it is opened.
import type { VNode } from "preact";
import { type Attachment, textOf } from "../../src/log/messages.ts";
import type { Usage } from "../../src/server/api.ts";
import type { Followed } from "../api/follow.ts";
import { Question } from "../decide/question.tsx";
import { href } from "../route.ts";
import { Diff } from "../ui/diff.tsx";
import { count, dollars, moment } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { Badge, Field } from "../ui/parts.tsx";
import { Data, Inline, Prose } from "../ui/text.tsx";
import { Explanation } from "./breach.tsx";
import type { CallStep, DraftStep, Logged, Step } from "./timeline.ts";

export type Scene = { run: Followed; reload(): void };

export function Details({ step, ...scene }: Scene & { step: Step }): VNode {
  return (
    <div class="details">
      <Body step={step} {...scene} />
      <p class="meta">
        {factsOf(step).map((fact) => fact && <span>{fact}</span>)}
        <a href={href("runs", { run: scene.run.id, step: String(step.seq) })} title="A link to this step">
          {moment(step.at)}
        </a>
      </p>
    </div>
  );
}

function factsOf(step: Step): (string | undefined)[] {
  const spent = step.usage ? usageFacts(step.usage) : [];
  if (step.kind === "model") return [step.reply.model, ...spent];
  if (step.kind === "judge") return [step.review.model, ...spent];
  if (step.kind === "draft") return [step.reviews.findLast(({ model }) => model)?.model, ...spent];
  if (step.kind !== "call") return spent;
  const { proposal, ended } = step;
  return [
    proposal.call,
    proposal.rule && `owed under ${proposal.rule}`,
    ended?.repeats && `repeats ${ended.repeats}`,
    ...spent,
  ];
}

function usageFacts({ input, output, cached, cost }: Usage): (string | undefined)[] {
  const hits = cached > 0 ? ` (${count(cached)} cached)` : "";
  return [`${count(input, "token")} in${hits}, ${count(output)} out`, cost === undefined ? undefined : dollars(cost)];
}

function Body({ step, ...scene }: Scene & { step: Step }): VNode {
  switch (step.kind) {
    case "model": {
      const { parts } = step.reply;
      const reasoning = parts.flatMap((part) => (part.type === "reasoning" ? part.text : [])).join("\n\n");
      const unreadable = parts.flatMap((part) => (part.type === "call" && part.unreadable) || []).join("\n\n");
      return (
        <>
          <Passage label="Reasoning" text={reasoning} />
          <Passage label="Text" text={textOf(parts)} />
          <Passage label="Arguments that could not be read" text={unreadable} />
        </>
      );
    }
    case "call":
      return <CallBody step={step} {...scene} />;
    case "draft":
      return <DraftBody step={step} />;
    case "judge":
      return <Verdict review={step.review} />;
    case "wait":
      return <p class="muted">The waterfall and the run's duration leave this time out.</p>;
    case "notice": {
      const { event } = step;
      if (event.type === "reply.dropped") return <Prose text={event.reason} />;
      if (event.type === "history.compacted") return <Prose text={event.summary} />;
      if (event.type === "note") return <Prose text={event.text} />;
      return event.breach ? <Explanation breach={event.breach} tone="warn" /> : <Prose text={event.message} />;
    }
  }
}

function CallBody({ step, run, reload }: Scene & { step: CallStep }): VNode {
  const { proposal, args, ended, asks } = step;
  const subRun = run.subRuns[proposal.call];
  // A question shows its call's arguments, and a person's denial or error.
  const own = asks.findLast(({ pending }) => pending.call === proposal.call);
  const isTold = own && (own.isOpen || (own.decision && ("deny" in own.decision || "error" in own.decision)));
  return (
    <>
      {asks.map((ask) => (
        <Question key={ask.id} run={run} ask={ask} onDecided={reload} />
      ))}
      {ended?.breach && !isTold && <Explanation breach={ended.breach} />}
      <div class="pair">
        {!own && (
          <Field label="Arguments">
            <Data value={args} />
          </Field>
        )}
        {ended?.result !== undefined && (
          <Field label="Result">
            <Data value={ended.result} />
          </Field>
        )}
        {!ended?.breach && !isTold && <Passage label="Error" text={ended?.error} />}
      </div>
      <Passage label="As the model reads it" text={ended?.text} />
      <Passage label="Progress" text={step.isRunning ? run.live.progress[proposal.call] : undefined} />
      <Attachments list={ended?.attachments} />
      {subRun && (
        <a class="button small" href={href("runs", { run: subRun })}>
          <Icon name="branch" />
          Open the sub-agent's run
        </a>
      )}
    </>
  );
}

function DraftBody({ step: { number, text, reviews, feedback, next } }: { step: DraftStep }): VNode {
  return (
    <>
      {reviews.map((review) => (
        <Verdict key={review.seq} review={review} />
      ))}
      {reviews.every(({ acceptable }) => acceptable) && <Passage label="The model was told" text={feedback} />}
      <div class="pair">
        <Field label={`Draft ${number}`}>
          <div class="sheet">
            <Prose text={text} />
          </div>
        </Field>
        {next !== undefined && (
          <Field label="Changes in the next draft">
            <div class="sheet">{next === text ? <p class="muted">None.</p> : <Diff before={text} after={next} />}</div>
          </Field>
        )}
      </div>
    </>
  );
}

function Verdict({ review }: { review: Logged<"review"> }): VNode {
  const { acceptable, principle, critique, rule, breach, error } = review;
  if (breach) return <Explanation breach={breach} />;
  if (acceptable) return <Badge tone="good" icon="check" label={rule ? `Keeps ${rule}` : "Keeps the principles"} />;
  const rows = Object.entries({ Rule: rule, Principle: principle, Critique: critique, "No verdict": error });
  return (
    <div class="explanation" data-tone="review">
      <dl>
        {rows.map(
          ([label, text]) =>
            text && (
              <>
                <dt>{label}</dt>
                <dd>
                  <Prose text={text} />
                </dd>
              </>
            ),
        )}
      </dl>
    </div>
  );
}

export function Passage({ label, text }: { label: string; text: string | undefined }): VNode | null {
  if (!text) return null;
  return (
    <Field label={label}>
      <Prose text={text} />
    </Field>
  );
}

/** Named, and never opened: a file from a tool is not to be trusted. */
export function Attachments({ list }: { list: readonly Attachment[] | undefined }): VNode | null {
  if (!list?.length) return null;
  return (
    <Field label="Attachments">
      <Inline text={list.map(({ name, mediaType }) => name ?? mediaType).join(", ")} length={2000} />
    </Field>
  );
}
