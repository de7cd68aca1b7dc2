import { setImmediate as tick } from "node:timers/promises";
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { call, calls, collect, gate, never, ofType, outcomes, read, spy } from "./support.ts";

const written = (name) => ({ type: "call", name, arguments: "{}" });
const replyWith = (parts) => ({ parts, stop: "end", usage: { input: 1, output: 1, cached: 0 } });

/** A model whose first reply is streamed by `first`, and whose second is an answer. */
function streaming(first) {
  let asked = 0;
  const answer = [{ type: "text", text: "ok" }];
  return { id: "test:streaming", generate: async (_, on) => replyWith(asked++ === 0 ? await first(on) : answer) };
}

async function settle() {
  for (let i = 0; i < 10; i++) await tick();
}

test("a read starts while the reply streams, and an effect only after it", async () => {
  const [look, pay] = [read(), spy()];
  let midReply: number[];
  const model = streaming(async (on) => {
    const parts = [written("look"), written("pay"), written("look")];
    for (const part of parts) on({ type: "call", call: part });
    await settle();
    midReply = [look.ran.length, pay.ran.length];
    return parts;
  });
  expect(outcomes(await agent({ model, tools: { look, pay } }).run("Go"))).toEqual(["ok", "ok", "ok"]);
  expect(midReply).toEqual([1, 0]);
});

test("reads overlap, and their results keep the order asked", async () => {
  const second = gate();
  const tools = {
    slow: read(() => second.opened),
    quick: read(() => {
      second.open("slow");
      return "quick";
    }),
  };
  const model = scripted([calls(call("slow"), call("quick")), "ok"]);
  await agent({ model, tools }).run("Go");
  expect(model.requests[1].messages.slice(2).map(({ text }) => text)).toEqual(["slow", "quick"]);
});

test("a read waits for the calls that its rules read, and holds up no other", async () => {
  const third = gate();
  const tools = { list: read(() => third.opened), detail: read(), other: read(() => third.open([1])) };
  const rules = [{ id: "known", on: "detail", require: 'args.id in last("list")' }];
  const model = scripted([calls(call("list"), call("detail", { id: 1 }), call("other")), "ok"]);
  expect(outcomes(await agent({ model, tools, rules }).run("Go"))).toEqual(["ok", "ok", "ok"]);
});

test("a later call in the reply never satisfies an earlier one's rule", async () => {
  const tools = { slow: read(settle), detail: read(), list: read() };
  const rules = [{ id: "order", on: "detail", require: 'called("slow") && called("list")' }];
  const model = scripted([calls(call("slow"), call("detail"), call("list")), "ok"]);
  expect(outcomes(await agent({ model, tools, rules }).run("Go"))).toEqual(["ok", "denied", "ok"]);
});

test("no more calls run at once than the limit", async () => {
  let [running, most] = [0, 0];
  const look = read(async () => {
    most = Math.max(most, ++running);
    await settle();
    running--;
  });
  const model = streaming(async () => Array.from({ length: 30 }, () => written("look")));
  await agent({ model, tools: { look }, limits: { concurrency: 12 } }).run("Go");
  expect([most, look.ran.length]).toEqual([12, 30]);
});

test("when a reply fails, its early reads are stopped and satisfy nothing", async () => {
  let signal: AbortSignal;
  const tools = {
    look: read(),
    hang: read((_, ctx) => {
      signal = ctx.signal;
      return never();
    }),
    pay: spy(),
  };
  const model = streaming(async (on) => {
    for (const name of ["look", "hang", "pay"]) on({ type: "call", call: written(name) });
    await settle();
    on({ type: "restart", reason: "The connection was lost." });
    return [written("pay")];
  });
  const rules = [{ id: "look-first", on: "pay", require: 'called("look")' }];
  const { events, result } = await collect(agent({ model, tools, rules }).stream("Go"));

  expect(result.calls).toMatchObject([{ id: "call_4", tool: "pay", outcome: "denied" }]);
  expect([tools.look.ran.length, tools.pay.ran.length, signal.aborted]).toEqual([1, 0, true]);
  expect(ofType(events, "call.ended")).toHaveLength(4);
});

test("if the finished reply differs from what streamed, the finished one counts", async () => {
  const model = streaming(async (on) => {
    on({ type: "call", call: { ...written("pay"), arguments: '{"n":1}' } });
    return [{ ...written("pay"), arguments: '{"n":2}' }];
  });
  const pay = spy();
  await agent({ model, tools: { pay } }).run("Go");
  expect(pay.ran).toEqual([{ n: 2 }]);
});
