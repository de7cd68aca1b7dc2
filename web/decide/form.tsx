// The form for a decision that takes some text: an edit, a denial's reason, a result or an error.
import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";
import { outlineOf } from "../../src/base/schema-outline.ts";
import type { EditVerdict } from "../../src/log/question-state.ts";
import { type Approving, describeNeeds } from "../../src/log/signatures.ts";
import { Caution, Problem } from "../ui/parts.tsx";
import { escapedJson, Inline } from "../ui/text.tsx";
import { readTypedJson } from "../ui/typed-json.ts";
import type { ChoicesProps } from "./choices.tsx";
import type { FormName } from "./draft.ts";
import { readArguments, tryEdit } from "./send.ts";

export const FORMS = {
  edit: { open: "Edit arguments", label: "Arguments to run with, as JSON", submit: "Approve with these", isCode: true },
  deny: { open: "Deny", label: "Reason, which the model is told (optional)", submit: "Deny the call", isCode: false },
  result: { open: "It succeeded", label: "The tool's result, as JSON", submit: "Record the result", isCode: true },
  error: { open: "It failed", label: "The error, which the model is told", submit: "Record the error", isCode: false },
};

type Props = ChoicesProps & { form: FormName; approval: Approving };

export function DecisionForm({ run, state, draft, revise, actions, isBusy, error, form, approval }: Props): VNode {
  const { pending } = state;
  const { label, submit, isCode } = FORMS[form];
  const id = useId();
  const text = draft.typed[form] ?? (form === "edit" ? escapedJson(pending.args) : "");
  const [tried, setTried] = useState<{ text: string; cautions: string[] }>();
  const cautions = form === "edit" && tried?.text === text ? tried.cautions : [];
  const output = form === "result" ? state.output : undefined;

  async function send(): Promise<void> {
    if (form === "deny") return actions.decide({ deny: text.trim(), by: approval.by });
    if (form === "result") return actions.decide({ result: readTypedJson(text, "The result") });
    if (form === "error") return actions.decide({ error: text.trim() || "A person reported that the call failed." });
    const edit = { ...approval, args: readArguments(text) };
    // An edit that brings more than its run is sent at the second press, once the person has read what it brings.
    const found = cautions.length > 0 ? [] : cautionsOf(await tryEdit(run.id, pending.call, edit));
    return found.length > 0 ? setTried({ text, cautions: found }) : actions.decide(edit);
  }

  return (
    <>
      <label class="label" for={id}>
        {label}
      </label>
      <textarea
        id={id}
        class={isCode ? "code" : undefined}
        rows={Math.min(16, Math.max(2, text.split("\n").length))}
        spellcheck={!isCode}
        autocapitalize={isCode ? "off" : undefined}
        aria-describedby={output && `${id}-shape`}
        value={text}
        onInput={(event) => revise({ typed: { ...draft.typed, [form]: event.currentTarget.value } })}
        onKeyDown={(event) => event.key === "Escape" && revise({ form: undefined })}
      />
      {output && (
        <p class="muted" id={`${id}-shape`}>
          It must have this shape: <code class="shape">{outlineOf(output)}</code>
        </p>
      )}
      {form === "edit" && Boolean(pending.signed?.length) && (
        <p class="muted">After an edit, those who have approved must approve again.</p>
      )}
      <div class="cautions" role="status">
        {cautions.map((caution) => (
          <Caution key={caution} text={<Inline text={caution} length={1000} />} />
        ))}
      </div>
      <Problem message={error} />
      <div class="actions">
        <button
          type="button"
          class={`button ${form === "deny" ? "danger" : "primary"}`}
          aria-disabled={isBusy}
          onClick={() => actions.attempt(send)}
        >
          {cautions.length > 0 ? "Approve all the same" : submit}
        </button>
        {output && (
          <button
            type="button"
            class="button"
            aria-disabled={isBusy}
            onClick={() => actions.attempt(() => actions.decide({ result: null }, { strict: false }))}
          >
            Record only that it ran
          </button>
        )}
        <button type="button" class="button" onClick={() => revise({ form: undefined })}>
          Back
        </button>
      </div>
    </>
  );
}

/** What an approver should know of an edit that the rules do not refuse outright. */
function cautionsOf(verdict: EditVerdict | undefined): string[] {
  if (!verdict) return [];
  const { outcome, message = "", rules = [], kind, needs, question, warnings = [] } = verdict;
  const cautions = warnings.map((warning) => `A rule warns: ${warning}`);
  if (outcome === "denied") {
    cautions.push(
      `As things stand, the rule ${rules[0]} denies it, though an earlier call may change that: ${message}`,
    );
  } else if (kind === "confirmation") {
    cautions.push(`It will not run yet. The user will be asked: ${question}`);
  } else if (kind === "approval") {
    const who = describeNeeds(needs) || "another approval";
    cautions.push(`It will not run yet. Under ${rules.join(", ")}, it still needs ${who}. ${message}`);
  }
  return cautions;
}
