import { expect, test } from "vitest";
import { echo, faultsOf } from "./support.ts";

/** What is said of a rule on `written`, in an agent with these tools. */
function faultOn(written: string, ...names: string[]): string {
  const tools = Object.fromEntries(names.map((name) => [name, echo]));
  return faultsOf({ tools, rules: [{ id: "r", on: written, require: true }] })[0].message;
}

test.each([
  ["idd", "id"],
  ["pya", "pay"],
  ["PAY", "pay"],
  ["refnud", "refund"],
  ["refunds", "refund"],
  ["getOrder", "get_order"],
  ["get-order", "get_order"],
  ["gte_order", "get_order"],
  ["cancle_resevation", "cancel_reservation"],
])("%s is near %s", (written, name) => {
  expect(faultOn(written, name)).toBe(`There is no tool "${written}". Did you mean "${name}"?`);
});

test.each([
  ["abs", "age"],
  ["x", "y"],
  ["to", "id"],
  ["cost", "count"],
  ["read", "send"],
  ["refund", "resend"],
  ["get_user", "get_order"],
  ["add_reservation", "get_reservation"],
  ["github_list_pulls", "github_list_tags"],
])("%s is far from %s", (written, name) => {
  expect(faultOn(written, name)).toBe(`There is no tool "${written}".`);
});

test("the nearest name is the one suggested", () => {
  expect(faultOn("transferr", "transform", "transfers2", "transfer")).toContain('"transfer"?');
});

test("an unknown function is not taken for another of its length", () => {
  const [{ message }] = faultsOf({ tools: { echo }, rules: [{ id: "r", on: "echo", require: "avg([1]) > 0" }] });
  expect(message).toBe('Unknown function "avg".');
});

test("a keyword that is misspelt further than a suggestion reaches still refuses the schema", () => {
  const [{ message }] = faultsOf({ tools: { pay: { ...echo, input: { type: "object", requiring: ["to"] } } } });
  expect(message).toBe('unknown keyword. Did you mean "required"?');
});
