import fc from "fast-check";
import { expect, test } from "vitest";
import { valueAt } from "../../src/base/json.ts";
import { conversations, read, verdictsOn, WRITERS } from "./forms-support.ts";

const FORMS = Object.entries(WRITERS);

test("a conversation gives the same results and verdicts in every form", async () => {
  const outcomes = new Set<string>();
  const property = fc.asyncProperty(conversations, async (runs) => {
    const calls = runs.flatMap(({ steps }) => steps.flatMap((step) => step.calls));
    const expected = await verdictsOn(read(WRITERS["Chat Completions"](runs)));
    expect(expected).toHaveLength(calls.length + runs.length);
    for (const [outcome] of expected.join().matchAll(/[\w-]+ (passed|warned|denied)/g)) outcomes.add(outcome);
    const results = calls.map(
      ({ result, failed }) => failed || (typeof result === "string" ? result : JSON.stringify(result)),
    );
    for (const [form, write] of FORMS) {
      const { messages, unread } = read(write(runs));
      const found = messages
        .filter(({ role }) => role === "tool")
        .map(({ text, isError }) => isError || text.startsWith("Error: ") || text);
      expect({ form, unread, found, verdicts: await verdictsOn({ messages }) }).toEqual({
        form,
        unread: [],
        found: results,
        verdicts: expected,
      });
    }
  });
  await fc.assert(property, { seed: 16, numRuns: 30 });
  // Each of the six rules has both held and been broken.
  expect(outcomes.size).toBe(12);
});

type Path = (string | number)[];

/** Below these keys is what a model or a tool wrote, which may be any value. */
const OWN_VALUES = /^(args|arguments|input|result|response|output|json|value|content)$/;

/** Every place in a message that says what something is, or holds something. */
function placesIn(value: unknown, path: Path = []): Path[] {
  if (typeof value !== "object" || value === null) return [path];
  const members = Object.entries(value).map(([key, member]) => [Array.isArray(value) ? Number(key) : key, member]);
  const isOwn = (key, member) =>
    OWN_VALUES.test(key) && !/"(text|tool\w+|tool-\w+|json|error-text)"/.test(JSON.stringify(member));
  return [
    path,
    ...members.flatMap(([key, member]) => (isOwn(key, member) ? [[...path, key]] : placesIn(member, [...path, key]))),
  ];
}

/** Gives nothing where the damage does not apply, or would leave another conversation that is just as valid. */
const DAMAGES: Record<string, (value, key: string | number) => unknown> = {
  "of an unknown kind": (value, key) =>
    /^(type|role|from|kind|part_kind|state)$/.test(String(key)) ? `${value}?`.replace(/^./, "?") : undefined,
  "not an object": (value, key) => (typeof key === "number" && typeof value === "object" ? 7 : undefined),
  "under unknown keys": (value, key) =>
    typeof key === "number" && typeof value === "object"
      ? Object.fromEntries(Object.entries(value).map(([name, member]) => [`x${name}`, member]))
      : undefined,
  "not a list": (value, key) => (/^(parts|tool_calls)$/.test(String(key)) && value.length > 0 ? 7 : undefined),
  "arguments cut off": (value, key) =>
    /^(args|arguments|input)$/.test(String(key))
      ? (typeof value === "string" ? value : JSON.stringify(value)).slice(0, -1)
      : undefined,
  "markup cut off": (value) =>
    typeof value === "string" && value.includes('"arguments":') ? value.replace("}}", "") : undefined,
};

function damaged(value, [key, ...rest]: Path, damage: (typeof DAMAGES)[string]): unknown {
  const member = rest.length > 0 ? damaged(value[key], rest, damage) : damage(value[key], key);
  return member === undefined ? undefined : Object.assign(structuredClone(value), { [key]: member });
}

test.each(FORMS)("with any one part of %s made unreadable, that is reported or nothing is lost", (_, write) => {
  let reported = 0;
  const property = fc.property(
    conversations.filter(([run]) => run.steps.length > 0),
    ([run]) => {
      // The arguments of a call that failed need not be readable.
      const steps = run.steps
        .slice(0, 1)
        .map((step) => ({ ...step, calls: step.calls.map((call) => ({ ...call, failed: false })) }));
      const whole = write([{ ...run, steps }]);
      const { messages } = read(whole);
      for (const path of placesIn(whole).slice(1)) {
        for (const [name, damage] of Object.entries(DAMAGES)) {
          const turns = damaged(whole, path, damage);
          if (!turns) continue;
          const reading = read(turns);
          // Where a list of parts has none left, it may be the list that the tool returned.
          const list = JSON.stringify(valueAt(turns, path.slice(0, -1)));
          if (reading.messages.some(({ role, text }) => role === "tool" && text === list)) continue;
          if (reading.unread.some((sentence) => sentence.startsWith(`messages[${path[0]}]`))) reported++;
          // Some forms say a thing twice, as LangChain does its calls.
          else expect({ name, path, ...reading }).toEqual({ name, path, messages, unread: [] });
        }
      }
    },
  );
  fc.assert(property, { seed: 16, numRuns: 4 });
  expect(reported).toBeGreaterThan(30);
});

test("no value in any place makes the reader throw", () => {
  const words = [
    "tool",
    "user",
    "assistant",
    "tool_use",
    "function_call",
    "text",
    "__proto__",
    "constructor",
    "<tool_call>",
  ];
  const noise = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(null, ...words));
  const property = fc.property(
    conversations,
    fc.constantFrom(...FORMS),
    fc.nat(),
    noise,
    (runs, [, write], at, value) => {
      const whole = write(runs);
      const places = placesIn(whole).slice(1);
      const { unread } = read(damaged(whole, places[at % places.length], () => value));
      for (const sentence of unread) expect(sentence).toMatch(/^messages\[\d+\].*: \S/s);
    },
  );
  fc.assert(property, { seed: 16, numRuns: 500 });
});
