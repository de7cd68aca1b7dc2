// How notifications reach a receiver that is down, slow or failing.
import { randomBytes } from "node:crypto";
import type { ServerResponse } from "node:http";
import { type AgentOptions, agent, type Store } from "bylaw";
import { server } from "bylaw/server";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { describeFault } from "../../src/base/errors.ts";
import { checkDefinition } from "../../src/run/definition.ts";
import { call, calls, decide, spy, temporaryDb } from "../run/support.ts";
import { gate, host } from "../server/support.ts";
import { until } from "../stores/support/children.ts";
import { receiver, SECRET } from "./support.ts";

function bank(options: Partial<AgentOptions>) {
  const model = scripted(({ messages }) => (messages.length === 1 ? calls(call("pay")) : "Done."));
  const rules = [{ id: "ask", on: "pay", approve: true }];
  const bot = agent({ name: "bank", model, tools: { pay: spy() }, rules, ...options } as AgentOptions);
  onTestFinished(() => bot.close());
  return bot;
}

/** Gives the errors that the server reports. */
function serve(bot: ReturnType<typeof bank>): string[] {
  const errors: string[] = [];
  const app = server(bot, { onError: (error) => errors.push((error as Error).message) });
  onTestFinished(() => app.close());
  return errors;
}

/** Notes each back-off, and makes the entry due at once. */
function hurried(store: Store): { store: Store; waits: number[] } {
  const outbox = store.outbox as NonNullable<Store["outbox"]>;
  const postpone = outbox.postpone.bind(outbox);
  const waits: number[] = [];
  outbox.postpone = async (id, ms) => {
    await postpone(id, 0);
    waits.push(ms);
  };
  return { store, waits };
}

test("no run waits for a receiver that has not answered, and it gets at most eight requests at once", async () => {
  const hook = await receiver();
  const held: ServerResponse[] = [];
  hook.answer = (response) => held.push(response);
  const bot = bank({ notify: hook.notify });
  serve(bot);
  for (let i = 0; i < 10; i++) expect((await decide(bot, await bot.run("Pay."))).status).toBe("done");

  let most = 0;
  await vi.waitUntil(
    () => {
      most = Math.max(most, held.length);
      for (const response of held.splice(0)) response.end();
      return hook.attempts.length === 20;
    },
    { timeout: 10_000 },
  );
  expect(most).toBeLessThanOrEqual(8);
  expect(new Set(hook.attempts.map(({ id }) => id)).size).toBe(20);
});

test("a request that hangs holds up no other", async () => {
  const hook = await receiver();
  const held: ServerResponse[] = [];
  hook.answer = (response) => (held.length === 0 ? held.push(response) : response.end());
  const bot = bank({ notify: hook.notify });
  const errors = serve(bot);
  await bot.run("Pay.");
  await hook.got(1);
  const { id } = await bot.run("Pay.");
  expect((await hook.got(2))[1].data.run).toBe(id);
  // The first has not timed out.
  expect(errors).toEqual([]);
  held[0].end();
});

test("a program retries by itself, although the default store has forgotten the run", async () => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const hook = await receiver();
  hook.down();
  const bot = bank({ notify: hook.notify });
  await decide(bot, await bot.run("Pay."));
  await until(() => warn.mock.calls.length > 0);
  await hook.up();
  expect((await hook.got(2)).map(({ type }) => type).sort()).toEqual(["call.decided", "call.waiting"]);
  expect(warn.mock.calls).toMatchObject([[{ code: "not_notified", message: expect.stringContaining("ECONNREFUSED") }]]);
});

test("every failure is retried with the same id and body, later each time up to a cap, and reported once", async () => {
  const hook = await receiver();
  const elsewhere = await receiver();
  const failures = [302, 400, 401, 404, 410, 429, 500, 502, 503, 504, 500, 500];
  hook.answer = (response) => {
    const status = failures[hook.attempts.length - 1] ?? 200;
    response.writeHead(status, { location: elsewhere.notify.url }).end(`No such hook: ${hook.notify.url}`);
  };
  const { store, waits } = hurried(sqlite(temporaryDb()));
  const bot = bank({ notify: hook.notify, store });
  const errors = serve(bot);
  const { id } = await bot.run("Pay.");
  // Each new server looks at the outbox at once.
  for (let i = 1; i <= failures.length; i++) {
    await until(() => waits.length >= i);
    await server(bot).close();
  }

  const attempts = await hook.got(failures.length + 1);
  expect(new Set(attempts.map((each) => each.id + each.body)).size).toBe(1);
  for (const [i, ms] of waits.entries()) {
    const longest = Math.min(1000 * 2 ** i, 300_000);
    expect([ms >= longest / 2, ms <= longest]).toEqual([true, true]);
  }
  expect(elsewhere.attempts).toEqual([]);
  expect(errors).toEqual([expect.stringMatching(/did not reach 127.0.0.1:\d+: it answered 302/)]);
  for (const text of [errors[0], JSON.stringify(await store.read(id))]) {
    expect(text).not.toContain("T0PSECRET");
    expect(text).not.toContain(SECRET.slice(6));
  }
});

test("Retry-After puts off that notification, and the others", async () => {
  const hook = await receiver();
  hook.answer = (response) => response.writeHead(429, { "retry-after": "120" }).end();
  const { store, waits } = hurried(sqlite(temporaryDb()));
  const bot = bank({ notify: hook.notify, store });
  serve(bot);
  await bot.run("Pay.");
  await until(() => waits.length > 0);
  await bot.run("Pay.");
  await bot.close();
  expect([waits, hook.attempts.length]).toEqual([[120_000], 1]);
});

test.each([["bank"], [undefined]])(
  "what %s has queued goes to its corrected URL, and to no other agent's",
  async (name) => {
    const [wrong, right, others] = [
      await receiver(),
      await receiver(randomBytes(24).toString("hex")),
      await receiver(),
    ];
    wrong.down();
    const path = temporaryDb();
    const { store, waits } = hurried(sqlite(path));
    const before = bank({ name, notify: wrong.notify, store });
    const app = server(before, { onError: () => {} });
    const { id } = await before.run("Pay.");
    await until(() => waits.length > 0);
    await app.close();
    await before.close();

    const other = bank({ name: name && "shop", instructions: "Sell.", notify: others.notify, store: sqlite(path) });
    await server(other).close();
    await other.close();
    serve(bank({ name, notify: { ...right.notify, serverUrl: "https://bylaw.example.com/" }, store: sqlite(path) }));
    const link = `https://bylaw.example.com/${name ? "?agent=bank" : ""}#/inbox?run=${id}&call=call_1`;
    expect(await right.got(1)).toMatchObject([{ data: { run: id, link } }]);
    expect(others.attempts).toEqual([]);
  },
);

test("after a reload, even the old agent's runs notify at the new URL", async () => {
  const [before, after] = [await receiver(), await receiver()];
  const store = sqlite(temporaryDb());
  const thinking = gate(calls(call("pay")));
  const { app, start } = await host(bank({ notify: before.notify, store, model: scripted([thinking.step]) }));
  await start();
  await thinking.reached;
  const replaced = app.replace(bank({ notify: after.notify, store }));
  thinking.open();
  await replaced;
  expect([await after.got(1), before.attempts]).toMatchObject([[{ type: "call.waiting" }], []]);
});

describe("the option", () => {
  const key = Buffer.alloc(32, 251);

  test.each([
    ["base64 alone", key.toString("base64")],
    ["hex", key.toString("hex", 0, 24)],
    ["a few bytes", "whsec_c2hvcnQ="],
    ["a line's end", ` whsec_${key.toString("base64")}\r\n`],
  ])("takes a secret as %s, as the reference library does", async (_name, secret) => {
    const hook = await receiver(secret);
    await bank({ notify: { secret, url: ` ${hook.notify.url}\r\n` } }).run("Pay.");
    expect(await hook.got(1)).toMatchObject([{ type: "call.waiting", path: "/hooks/T0PSECRET" }]);
  });

  test("takes other text as that library's raw format", async () => {
    const hook = await receiver("s3cret", { format: "raw" });
    await bank({ notify: hook.notify }).run("Pay.");
    expect(await hook.got(1)).toMatchObject([{ type: "call.waiting" }]);
  });

  test("warns of a weak or unusual secret, and of a sub-agent's own notify", () => {
    const notify = (secret: string) => ({ url: "http://127.0.0.1:1", secret });
    const noticesOn = (options: object) =>
      checkDefinition(options, { needsModel: false }).notices.map((each) => `${each.level} ${describeFault(each)}`);
    expect(noticesOn({ notify: notify(SECRET) })).toEqual([]);
    expect(noticesOn({ notify: notify("s3cret") })).toEqual([expect.stringMatching(/^warning notify.secret.*16.*raw/)]);
    const tools = { clerk: bank({ notify: notify(SECRET) }).asTool({ description: "A clerk" }) };
    expect(noticesOn({ tools })).toEqual([expect.stringMatching(/^warning tools.clerk.*nobody is told/)]);
    expect(noticesOn({ tools, notify: notify(SECRET) })).toEqual([expect.stringMatching(/^note tools.clerk/)]);
  });

  test.each([
    [{ secret: "\r\n" }, "notify.secret: must be text that is not empty"],
    [{ secret: `whsec_${key.toString("base64url")}` }, "notify.secret: must be base64"],
    [{ url: "hooks.example.com/T0PSECRET" }, "notify.url: must be a URL"],
    [{ serverUrl: "localhost:4000" }, "notify.serverUrl: must be a URL"],
  ])("refuses %j without quoting it", (given, message) => {
    const make = () => bank({ notify: { url: "http://127.0.0.1:1", secret: SECRET, ...given } });
    expect(make).toThrow(message);
    expect(make).not.toThrow(Object.values(given)[0]);
  });
});
