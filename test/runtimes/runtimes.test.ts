// One program, built and run in every way that docs/runtimes.md promises.
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { loopback } from "bylaw/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { bin, createProject, installRuntimes } from "./install.ts";
import { BUN, DENO, environment, type Running, TARGETS } from "./targets.ts";

let project: string;
beforeAll(() => {
  installRuntimes();
  project = createProject();
  return () => rmSync(project, { recursive: true });
}, 300_000);

/** The user's message is a list of calls, which this model makes. An empty list gets no reply at all. */
let unanswered = 0;
const obedient = await loopback("openai:gpt-4o", ({ messages }) => {
  const last = messages.at(-1);
  const usage = { input: 1000, output: 100 };
  if (last.role !== "user") return { text: "Done.", usage };
  const calls = JSON.parse(last.text);
  return calls.length > 0 ? { calls, usage } : new Promise(() => unanswered++);
});
afterAll(() => obedient.close());

const LOOK = { calls: [{ tool: "get_order", args: { id: "A-7" } }] };
const refund = (order: string, amount = 5) => ({ tool: "refund", args: { order, amount } });
const outcomes = ({ calls }) => calls.map(({ outcome, rule }) => [outcome, rule].filter(Boolean).join(" "));

async function provider(...args: Parameters<typeof loopback>) {
  const server = await loopback(...args);
  onTestFinished(() => server.close());
  return server;
}

async function listen(handle: RequestListener): Promise<string> {
  const server = createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/v1`;
}

async function post(url: string, body: unknown) {
  const response = await fetch(url, { method: "POST", body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

describe.each(TARGETS)("$name", ({ kind, start }) => {
  let running: Running;
  beforeAll(async () => {
    const empty = mkdtempSync(join(tmpdir(), "bylaw-empty-"));
    running = await start({ project, empty, env: obedient.env });
    return async () => {
      const code = await running.stop();
      rmSync(empty, { recursive: true });
      if (kind !== "worker") expect(code, "nothing keeps the process alive").toBe(0);
    };
  });

  const act = (name: string, body: unknown) => post(`${running.urls.actions}/${name}`, body);
  const ask = (calls: unknown[]) => act("run", { input: JSON.stringify(calls) });

  describe("the library", () => {
    test("holds calls to schemas and rules, and prices the run", async () => {
      const badId = { tool: "get_order", args: { id: "one" } };
      const result = await ask([badId, refund("A-1", -5), refund("B-1"), refund("A-0"), refund("A-1"), refund("A-1")]);
      expect(outcomes(result)).toEqual(["invalid", "invalid", "denied our-order", "denied paid", "ok", "denied once"]);
      expect(result).toMatchObject({ status: "done", text: "Done.", usage: { cost: expect.closeTo(0.007, 6) } });
    });

    test("keeps a limit across requests that overlap", async () => {
      const results = await Promise.all(Array.from({ length: 5 }, () => ask([refund("A-2")])));
      expect(results.flatMap(outcomes).toSorted()).toEqual([...Array(4).fill("denied once"), "ok"]);
    });

    test("pauses for approval in one request, and resumes in another", async () => {
      const { id, status, pending } = await ask([refund("A-3", 900)]);
      expect([status, pending[0].rule]).toEqual(["paused", "large"]);
      const result = await act("resume", { id, decisions: { [pending[0].call]: { approve: true } } });
      expect(result).toMatchObject({ status: "done", calls: [{ outcome: "ok", result: { refunded: 900 } }] });
    });

    test("cancels a run from another request", async () => {
      const before = unanswered;
      const stuck = ask([]);
      await expect.poll(() => unanswered).toBe(before + 1);
      expect(await act("cancelLatest", {})).toMatchObject({ status: "aborted" });
      expect(await stuck).toMatchObject({ status: "aborted" });
    });

    test.each(["openai", "openai-chat", "anthropic", "qianfan", "qianfan-v1"] as const)(
      "streams from %s",
      async (id) => {
        const text = "订单 A-7 is paid, and on its way. 🎉";
        const server = await provider(id, [LOOK, text]);
        const events = await act("stream", { model: server.model });
        const deltas = events.filter(({ type }) => type === "text.delta");
        expect(events.at(-1).result).toMatchObject({ status: "done", text, calls: [{ outcome: "ok" }] });
        expect(deltas.length).toBeGreaterThan(1);
        expect(deltas.map((delta) => delta.text).join("")).toBe(text);
        server.assertDone();
      },
    );

    test("retries when a connection that was kept open breaks, before a reply or in one", async () => {
      const cut = new Error("Cut.");
      const { model } = await provider("anthropic", [
        LOOK,
        { error: cut },
        LOOK,
        { text: "Hel", error: cut },
        "Hello.",
      ]);
      expect((await act("stream", { model })).at(-1).result).toMatchObject({ status: "done", text: "Hello." });
    });

    test("gives up on a reply that stalls, on a connection that was kept open", async () => {
      let requests = 0;
      const baseUrl = await listen((_, response) => {
        if (requests++ === 0) response.writeHead(429, { "retry-after-ms": "20" }).end("Busy.");
        else response.write('data: {"choices": [{"delta": {"content": "Hel"}}]}\n\n');
      });
      const model = { id: "openai-chat:gpt-4o", baseUrl, retries: 1, timeouts: { firstContentMs: 9000, idleMs: 50 } };
      expect((await act("attempt", { model })).error.message).toContain("The reply was idle for 50 ms.");
    });

    test("aborts in the middle of a reply", async () => {
      const { model } = await provider("openai", ["A reply of many words."]);
      expect((await act("stream", { model, abortOn: "text.delta" })).at(-1).result.status).toBe("aborted");
    });

    test("follows no redirect, which would pass the key on", async () => {
      const elsewhere = await provider("openai", ["Hello."]);
      const location = `${elsewhere.model.baseUrl}/responses`;
      const baseUrl = await listen((_, response) => response.writeHead(307, { location }).end());
      const model = { ...elsewhere.model, baseUrl };
      expect((await act("attempt", { model })).error.message).toContain("The server redirects to");
      expect(elsewhere.requests).toEqual([]);
    });

    test("times a tool out, and reads a typed answer", async () => {
      const { model } = await provider("openai", [{ calls: [{ tool: "wait" }] }, '{"total": 3}']);
      const result = await act("typedAnswer", { model });
      expect(result).toMatchObject({ status: "done", output: { total: 3 }, calls: [{ outcome: "error" }] });
    });

    test("names a faulty rule, in an error that keeps its name", async () => {
      const rules = [{ id: "typo", on: "refund", require: "args.amont > 1" }];
      expect(await act("attempt", { model: obedient.model, rules })).toEqual({
        thrown: "DefinitionError",
        isBylawError: true,
        message: expect.stringContaining("amont"),
      });
    });

    test("says what a local model and a provider package need", async () => {
      const local = await act("attempt", { model: `local:${join(project, "package.json")}` });
      const named = await act("attempt", { model: "@ai-sdk/google:gemini" });
      const needs =
        kind === "worker"
          ? ["model: workerd cannot run a local model", "model: workerd cannot load a package by name"]
          : ["Run: npm install node-llama-cpp", "Run there: npm install @ai-sdk/google"];
      expect([(local.error ?? local).message, named.message]).toEqual(
        needs.map((text) => expect.stringContaining(text)),
      );
    });
  });

  describe("a policy", () => {
    const check = (call: object, messages: object[] = []) => act("check", { call, messages });

    test("gives each verdict", async () => {
      const calls = [refund("A-5", -5), refund("B-5"), refund("A-0"), refund("A-5", 900), refund("A-5")];
      const verdicts = [];
      for (const call of calls) verdicts.push(await check(call));
      expect(outcomes({ calls: verdicts })).toEqual([
        "invalid",
        "denied our-order",
        "denied paid",
        "held large",
        "allowed",
      ]);
    });

    test("reads the conversation", async () => {
      const mail = { tool: "send_mail", args: { to: "ada@example.com" } };
      expect(await check(mail, [{ role: "user", content: "Write to ada@example.com." }])).toMatchObject({
        outcome: "allowed",
      });
      expect(await check(mail, [{ role: "user", content: "Write to Bob." }])).toMatchObject({ rule: "known-address" });
    });

    test("keeps a limit across requests that overlap", async () => {
      const verdicts = await Promise.all(Array.from({ length: 5 }, () => check(refund("A-6"))));
      expect(outcomes({ calls: verdicts }).toSorted()).toEqual(["allowed", ...Array(4).fill("denied once")]);
    });
  });

  test.runIf(kind === "worker")("the server says why it cannot start", async () => {
    await expect(act("serve", {})).rejects.toThrow("workerd cannot host the server");
  });

  describe.skipIf(kind === "worker")("the server", () => {
    test("serves the inspector, with its scripts and styles", async () => {
      const page = await fetch(running.urls.server);
      expect(page.headers.get("content-security-policy")).toContain("frame-ancestors 'none'");
      const paths = (await page.text()).match(/\/assets\/[^"]+/g).toSorted((a) => (a.endsWith(".css") ? -1 : 1));
      const assets = await Promise.all(paths.map((path) => fetch(running.urls.server + path)));
      expect(assets.map(({ headers }) => headers.get("content-type"))).toEqual([
        "text/css; charset=utf-8",
        "text/javascript; charset=utf-8",
      ]);
      expect(await assets[1].text()).toBe(readFileSync(`dist/web${paths[1]}`, "utf8"));
      expect((await fetch(`${running.urls.server}/files.js`)).status).toBe(404);
    });

    test("takes a run and its approval", async () => {
      const runs = `${running.urls.server}/api/runs`;
      const { id, pending } = await post(runs, { input: JSON.stringify([refund("A-4", 900)]), wait: true });
      const decisions = { [pending[0].call]: { approve: true } };
      expect(outcomes((await post(`${runs}/${id}/decisions`, { decisions, wait: true })).result)).toEqual(["ok large"]);
    });

    test("streams through the gateway, and stops a client's pattern that backtracks", async () => {
      const parameters = { type: "object", properties: { word: { type: "string", pattern: "^(a+)+$" } } };
      const calls = [{ tool: "spell", args: { word: `${"a".repeat(40)}!` } }];
      const body = {
        model: "gpt-4o",
        stream: true,
        messages: [{ role: "user", content: JSON.stringify(calls) }],
        tools: [{ type: "function", function: { name: "spell", parameters } }],
      };
      const url = `${running.urls.server}/v1/chat/completions`;
      const reply = await (await fetch(url, { method: "POST", body: JSON.stringify(body) })).text();
      expect(reply).toMatch(/Done\..*data: \[DONE\]/s);
      expect(JSON.stringify(obedient.requests.at(-1))).toContain("takes too long on this value");
    });
  });
});

describe("what needs files and processes", () => {
  function run(command: string, ...args: string[]) {
    const env = environment({ project, empty: project, env: obedient.env });
    return spawnSync(command, args, { cwd: project, env, encoding: "utf8", timeout: 30_000 });
  }

  describe.each([
    ["Bun", BUN],
    ["Deno", [...DENO, "--allow-all"]],
  ])("on %s", (_, runtime) => {
    test("an agent file loads, with its tools in TypeScript", () => {
      expect(run(...runtime, "from-file.js").stdout).toBe("denied small\n");
    });

    test("an MCP server's tool runs, and the idle server does not keep the program alive", () => {
      const everything = resolve("node_modules/@modelcontextprotocol/server-everything/dist/index.js");
      const { status, stdout } = run(...runtime, "with-mcp.js", process.execPath, everything);
      expect([status, stdout]).toEqual([0, "Echo: Hi.\n"]);
    });

    test("the command line says what to use in place of SQLite", () => {
      const bylaw = [...runtime, "node_modules/bylaw/dist/cli/main.js"];
      expect(run(...bylaw, "run", "agent.yaml", "Hi.", "--model", "openai:gpt-4o").stderr).toMatch(
        /^error: SQLite's native binding did not load .* on Bun or Deno, use Postgres\..*\n$/,
      );
    });
  });

  test("a bundle says that it cannot read agent files", () => {
    run(bin("esbuild"), "from-file.js", "--bundle", "--platform=node", "--outfile=bundle.cjs");
    expect(run(process.execPath, "bundle.cjs").stdout).toContain("It cannot be bundled: mark bylaw as external");
  });
});
