// What a person has typed on a card. It is kept here, so that it outlasts a visit to another page.
import { Cell, useCell } from "../cell.ts";

export type FormName = "edit" | "deny" | "result" | "error";

export type Draft = {
  /** The form that is open. */
  form?: FormName;
  typed: Partial<Record<FormName, string>>;
  /** What the person's decision is called, if it came too late to count. */
  tooLate?: string;
};

const drafts = new Map<string, Cell<Draft>>();

export function useDraft(run: string, question: string): [Draft, (change: Partial<Draft>) => void] {
  const key = `${run} ${question}`;
  const cell = drafts.get(key) ?? new Cell<Draft>({ typed: {} });
  drafts.set(key, cell);
  return [useCell(cell), (change) => cell.set({ ...cell.value, ...change })];
}

/** The text in the open form, if the person has typed any. */
export function unsentText({ form, typed }: Draft): string | undefined {
  return (form && typed[form]) || undefined;
}

/** Whether a closed question's card still has something for this person, and so should not be folded away. */
export function hasUnread(run: string, question: string): boolean {
  const draft = drafts.get(`${run} ${question}`)?.value;
  return draft !== undefined && (draft.tooLate ?? unsentText(draft)) !== undefined;
}
