// What a step shows when it is opened.
import type { VNode } from "preact";
import type { Json } from "../../src/base/json.ts";
import { type Attachment, resultText, textOf } from "../../src/log/messages.ts";
import {
  type CallStep,
  type DraftStep,
  describeUse,
  EFFECT_WARNINGS,
  type Logged,
  type Step,
} from "../../src/log/steps.ts";
import type { Usage } from "../../src/server/api.ts";
import type { RunProps } from "../api/follow.ts";
import { CallRules } from "../decide/grounds-call.tsx";
import { QuestionCard } from "../decide/question.tsx";
import { runHref } from "../runs/filter.ts";
import { Diff } from "../ui/diff.tsx";
import { count, dollars, moment } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { Badge, Caution, Field } from "../ui/parts.tsx";
import { Data, Inline, Prose } from "../ui/text.tsx";
import { Explanation } from "./breach.tsx";

export function Details({ step, ...props }: RunProps & { step: Step }): VNode {
  return (
    <div class="details">
      <Body step={step} {...props} />
      <p class="meta">
        {metaOf(step).map((fact) => fact && <span>{fact}</span>)}
        <a href={runHref(props.run.id, step.seq)} title="A link to this step">
          {moment(step.at)}
        </a>
      </p>
    </div>
  );
}

function metaOf(step: Step): (string | undefined)[] {
  const spent = step.usage ? usageMeta(step.usage) : [];
  if (step.kind === "model") return [step.reply.model, ...spent];
  if (step.kind === "judge") return [step.review.model, ...spent];
  if (step.kind === "draft") return [step.reviews.findLast(({ model }) => model)?.model, ...spent];
  if (step.kind === "read") return [`read by ${step.read.rule}`, "not shown to the model"];
  if (step.kind !== "call") return spent;
  const repeats = step.ended?.repeats && "not run again: this is the result of the runtime's own call";
  return [step.owedUnder.length > 0 ? `owed under ${step.owedUnder.join(", ")}` : undefined, repeats, ...spent];
}

function usageMeta({ input, output, cached, cost }: Usage): (string | undefined)[] {
  const hits = cached > 0 ? ` (${count(cached)} cached)` : "";
  return [`${count(input, "token")} in${hits}, ${count(output)} out`, cost === undefined ? undefined : dollars(cost)];
}

function Body({ step, ...props }: RunProps & { step: Step }): VNode {
  switch (step.kind) {
    case "model": {
      const { parts } = step.reply;
      const reasoning = parts.flatMap((part) => (part.type === "reasoning" ? part.text : [])).join("\n\n");
      const unreadable = parts.flatMap((part) => (part.type === "call" && part.unreadable) || []).join("\n\n");
      return (
        <>
          <LabelledText label="Reasoning" text={reasoning} />
          <LabelledText label="Text" text={textOf(parts)} />
          <LabelledText label="Arguments that could not be read" text={unreadable} />
        </>
      );
    }
    case "call":
      return <CallBody step={step} {...props} />;
    case "draft":
      return <DraftBody step={step} />;
    case "judge":
      return <Verdict review={step.review} />;
    case "read": {
      const { args, result, error } = step.read;
      return (
        <div class="pair">
          <LabelledData label="Arguments" value={args} />
          <LabelledData label="Result" value={result} />
          <LabelledText label="Error" text={error} />
        </div>
      );
    }
    case "user":
      return (
        <>
          <Prose text={step.reply.text} />
          <Attachments list={step.reply.attachments} />
        </>
      );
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

function CallBody({ step, run, reload }: RunProps & { step: CallStep }): VNode {
  const { id, args, state, progress, started, reported, ended = reported, questions, limits } = step;
  const subRun = run.subRuns[id] ?? run.timeline.subRuns.get(id)?.id;
  // A question's card already shows the arguments, and a person's denial or error.
  const own = questions.findLast(({ pending }) => pending.call === id);
  const isOnCard = own && (own.isOpen || (own.decision && ("deny" in own.decision || "error" in own.decision)));
  const warning = EFFECT_WARNINGS[ended?.errorKind ?? "failed"];
  return (
    <>
      {questions.map((question) => (
        <QuestionCard
          key={question.id}
          run={run}
          question={question}
          version={step.events.length}
          isAboveResult={question === own}
          onDecided={reload}
        />
      ))}
      {warning && <Caution text={warning} />}
      {state === "interrupted" && <Caution text="The run stopped before this call gave a result." />}
      {ended?.breach && !isOnCard && <Explanation breach={ended.breach} />}
      <div class="pair">
        {!own && <LabelledData label="Arguments" value={args} />}
        <LabelledData label={reported ? "The client's result" : "Result"} value={ended?.result} />
        {!ended?.breach && !isOnCard && (
          <LabelledText label={reported ? "The client's error" : "Error"} text={ended?.error} />
        )}
      </div>
      {/* Calls that a rule denied at once may be many, and are open from the start, so they make no further request. */}
      {(started || own) && state !== "interrupted" && !own?.isOpen && (
        <CallRules run={run.id} call={id} version={(started ?? ended)?.seq} />
      )}
      {!started && !own && (
        <LabelledText label="Limits" text={limits.map((limit) => `${limit.rule}: ${describeUse(limit)}`).join("\n")} />
      )}
      <LabelledText label="As the model reads it" text={step.ended?.text} />
      <LabelledText
        label="Progress"
        text={state === "running" && progress !== undefined ? resultText(progress) : undefined}
      />
      <Attachments list={ended?.attachments} />
      {subRun && (
        <a class="button small" href={runHref(subRun)}>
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
      {reviews.every(({ acceptable }) => acceptable) && <LabelledText label="The model was told" text={feedback} />}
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

export function LabelledText({ label, text }: { label: string; text: string | undefined }): VNode | null {
  if (!text) return null;
  return (
    <Field label={label}>
      <Prose text={text} />
    </Field>
  );
}

function LabelledData({ label, value }: { label: string; value: Json | undefined }): VNode | null {
  if (value === undefined) return null;
  return (
    <Field label={label}>
      <Data value={value} />
    </Field>
  );
}

/** Shows only their names, since a file from a tool cannot be trusted. */
export function Attachments({ list }: { list: readonly Attachment[] | undefined }): VNode | null {
  if (!list?.length) return null;
  return (
    <Field label="Attachments">
      <Inline text={list.map(({ name, mediaType }) => name ?? mediaType).join(", ")} length={2000} />
    </Field>
  );
}
