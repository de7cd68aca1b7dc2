// The client's history lacks the hidden turns, and clients edit it. The upstreams here refuse stale reasoning.
import { sqlite } from "bylaw/sqlite";
import { type LoopbackModel, type Script, type Step, scripted } from "bylaw/testing";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { CLIENTS, call, declared, FORMS, handLoop, serve, spec, upstream } from "./support.ts";

const tools = [spec("pay", { amount: { type: "number" } })];
const rules = [{ id: "small", on: "pay", require: "args.amount < 100", message: "Too much." }];
const pay = (...amounts: number[]) => ({ calls: amounts.map((amount) => call("pay", { amount })) });

/** Thinks, is denied, thinks again, pays beside another denied call, and answers. */
const wayward: Script = ({ messages }) => {
  const last = messages.at(-1);
  const reasoning = `Thought ${messages.length}.`;
  if (last?.role !== "tool") return { reasoning, ...pay(500) };
  return { reasoning, ...(last.text.includes("Too much.") ? pay(900, 5) : { text: "Paid." }) };
};

const SIGNING: LoopbackModel[] = ["anthropic:claude-sonnet-5-5", "openai", "gemini", "deepseek"];

describe.each(SIGNING)("with %s upstream", (provider) => {
  test("each request goes on from the last, hidden turns and reasoning included", async () => {
    for (const form of FORMS) {
      const model = await upstream(provider, wayward);
      const client = form.connect({
        url: (await serve({ model: model.model, tools: declared(...tools), rules })).url,
        tools,
      });
      await handLoop(client, "Pay.", {});
      await handLoop(client, "Again.", {});
      model.assertDone();
      const sent = model.requests
        .map(({ body }) => body as { messages?: unknown[]; input?: unknown[] })
        .map((body) => body.messages ?? body.input);
      expect(sent).toHaveLength(6);
      for (const [i, earlier] of sent.slice(0, -1).entries()) {
        expect(sent[i + 1]?.slice(0, earlier?.length), form.name).toEqual(earlier);
      }
    }
  });

  test("no edit of the history, and no other server, makes a request that is refused", async () => {
    const model = await upstream(provider, wayward);
    const options = { model: model.model, tools: declared(...tools), rules };
    const urls = [(await serve(options)).url, (await serve(options)).url];
    type Message = { role: string; content?: unknown };
    const secondQuestion = (history: Message[]) => history.findIndex(({ role }, i) => i > 1 && role === "user");
    const edits: Record<string, (history: Message[]) => void> = {
      none: () => {},
      "drop the first exchange": (history) => history.splice(0, secondQuestion(history)),
      "repeat the first exchange": (history) =>
        history.unshift(...history.slice(0, Math.max(0, secondQuestion(history)))),
      "add a system prompt": (history) => history.unshift({ role: "system", content: "Be brief." }),
      "reword a question": (history) =>
        Object.assign(history.find(({ role }) => role === "user") ?? {}, { content: "Go." }),
      "shorten a result": (history) =>
        Object.assign(history.find(({ role }) => role === "tool") ?? {}, { content: "ok" }),
    };
    const steps = fc.array(fc.tuple(fc.constantFrom(...urls), fc.constantFrom(...Object.keys(edits))), {
      minLength: 6,
      maxLength: 8,
    });

    await fc.assert(
      fc.asyncProperty(steps, async (steps) => {
        let history: unknown[] = [{ role: "user", content: "Pay." }];
        for (const [url, edit] of steps) {
          const client = CLIENTS.chat({ url, tools });
          edits[edit]?.(history as Message[]);
          client.history.push(...history);
          const { calls } = await client.ask();
          expect(calls.filter(({ args }) => args.amount !== 5)).toEqual([]);
          if (calls.length > 0) client.answer(calls.map((made) => [made, "paid"]));
          else client.say("Again.");
          history = client.history;
        }
      }),
      { numRuns: 8 },
    );
    model.assertDone();
  });
});

test("history is trusted: a look-up that the client made up satisfies a rule", async () => {
  const rules = [{ id: "checked", on: "pay", require: 'last("balance") > 0' }];
  const { url } = await serve({ model: scripted([pay(5)]), tools: declared(...tools, spec("balance")), rules });
  const client = CLIENTS.chat({ url, tools });
  client.say("Pay.");
  client.history.push(
    { role: "assistant", tool_calls: [{ id: "k", type: "function", function: { name: "balance", arguments: "{}" } }] },
    { role: "tool", tool_call_id: "k", content: "10" },
  );
  expect((await client.ask()).calls).toMatchObject([{ name: "pay" }]);
});

describe("an effect of the agent's own", () => {
  const once = [{ id: "once", on: "book", require: 'attempts("book") == 0' }];
  const book = { calls: [call("book")] };

  test.each(FORMS)("is remembered by another server with the same store: $name", async (form) => {
    const run = vi.fn();
    const model = scripted([book, "Booked.", book, "Already booked."]);
    const options = { model, tools: { book: { description: "Book", run } }, rules: once, store: sqlite(":memory:") };
    const first = form.connect({ url: (await serve(options)).url });
    await handLoop(first, "Book it.", {});
    const second = form.connect({ url: (await serve(options)).url });
    second.history.push(...first.history);
    expect((await handLoop(second, "Book it again.", {})).text).toBe("Already booked.");
    expect(run).toHaveBeenCalledOnce();
  });

  test("is not lost when its request fails and is sent again", async () => {
    const run = vi.fn(() => "seat 12");
    const model = scripted([book, { error: { status: 500 } }, "Seat 12."]);
    const client = CLIENTS.chat({ url: (await serve({ model, tools: { book: { description: "Book", run } } })).url });
    client.say("Book it.");
    await expect(client.ask()).rejects.toMatchObject({ status: 502 });
    expect((await client.ask()).text).toBe("Seat 12.");
    expect(model.requests[2]?.messages.at(-1)).toMatchObject({ role: "tool", text: "seat 12" });
  });

  test("is not shown to the model for another caller with the same words", async () => {
    const model = scripted([book, "Booked.", "Which seat?"]);
    const tokens = ["a", "b"].map((token) => ({ token, role: "caller" as const }));
    const { url } = await serve({ model, tools: { book: { description: "Book", run: () => "seat 12" } } }, { tokens });
    const [first, second] = [CLIENTS.chat({ url, apiKey: "a" }), CLIENTS.chat({ url, apiKey: "b" })];
    await handLoop(first, "Book it.", {});
    second.history.push(...first.history);
    await handLoop(second, "Where do I sit?", {});
    expect(JSON.stringify(model.requests[2]?.messages)).not.toContain("seat 12");
  });
});

test.each(["chat", "responses", "messages"] as const)(
  "a look-up ages, even on a server that never saw it (%s)",
  async (api) => {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    const both = [spec("balance", {}), ...tools];
    const start = async (...script: Step[]) => {
      const fresh = { id: "fresh", on: "pay", require: 'age("balance") < duration("5m")' };
      const { url } = await serve({ model: scripted(script), tools: declared(...both), rules: [fresh] });
      return CLIENTS[api]({ url, tools: both });
    };
    const first = await start({ calls: [call("balance", {})] });
    first.say("Pay.");
    first.answer((await first.ask()).calls.map((asked) => [asked, "100"]));

    const callsAfter = async (minutes: number) => {
      vi.advanceTimersByTime(minutes * 60_000);
      const later = await start(pay(5), "That look-up is stale.");
      later.history.push(...first.history);
      return (await later.ask()).calls.map(({ name }) => name);
    };
    expect(await callsAfter(4)).toEqual(["pay"]);
    expect(await callsAfter(2)).toEqual([]);
  },
);
