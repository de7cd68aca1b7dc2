import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { agent, tool } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import type { RunList, StreamEvent } from "../../src/server/api.ts";
import { folderWith } from "../agent-file/support.ts";
import { bank, gate, host, logged, paying, serveBank, textIn } from "./support.ts";

const streaming = (input = "Pay.") => ({ method: "POST", body: JSON.stringify({ input, stream: true }) });
const after = (seq: number | string) => ({ headers: { "last-event-id": `${seq}` } });

test("a run started as a stream gives all its text, and the events that are stored", async () => {
  const { events, get } = await serveBank([{ text: "Let me see. ", ...paying(10) }, "Paid,\n\nin full. 💶"]);
  const streamed = await (await events("/api/runs", streaming())).rest();
  expect(textIn(streamed)).toBe("Let me see. Paid,\n\nin full. 💶");
  expect(logged(streamed)).toEqual((await get(`/api/runs/${streamed[0]?.run}`)).body.events);
  expect(streamed.at(-1)).toMatchObject({ type: "run.ended", ending: { status: "done" } });
});

test("goes on from every Last-Event-ID, and says when nothing is left", async () => {
  const { run, get, events, send } = await serveBank(["Before.", paying(10), "Paid.", "After."]);
  const { thread } = await run();
  const { id } = await run("Pay.", { thread });
  await run("Thanks.", { thread });
  const stored = (await get(`/api/runs/${id}`)).body.events;
  const path = `/api/runs/${id}/events`;
  expect(await (await events(path)).rest()).toEqual(stored);
  for (const [i, { seq }] of stored.slice(0, -1).entries()) {
    expect(await (await events(`${path}?after=0`, after(seq))).rest()).toEqual(stored.slice(i + 1));
  }
  expect((await send(`${path}?after=${stored.at(-1)?.seq}`)).status).toBe(204);
  expect((await send(path, after("soon"))).status).toBe(400);
});

test("a reader that reconnects after each event of a live run loses and doubles nothing", async () => {
  const steps = Array.from({ length: 6 }, () => gate({ calls: [{ tool: "balance" }] }));
  const { start, get, events } = await serveBank([...steps.map(({ step }) => step), "Done."]);
  const { id } = await start();
  const read: StreamEvent[] = [];
  for (const { open } of steps) {
    const last = logged(read).at(-1);
    const opening = events(`/api/runs/${id}/events`, last && "seq" in last ? after(last.seq) : {});
    open();
    const stream = await opening;
    read.push(...(await stream.until("call.started")));
    stream.leave();
  }
  read.push(...(await (await events(`/api/runs/${id}/events`, after(logged(read).length - 1))).rest()));
  expect(logged(read)).toEqual((await get(`/api/runs/${id}`)).body.events);
});

test("a run's stream stays open through a pause, and a started one ends there", async () => {
  const { events, post, get } = await serveBank([paying(60), "Paid."]);
  const started = await (await events("/api/runs", streaming())).rest();
  expect(started.at(-1)).toMatchObject({ ending: { status: "paused" } });
  const path = `/api/runs/${started[0]?.run}`;
  const stream = await events(`${path}/events`);
  const before = await stream.until("run.ended");
  await post(`${path}/decisions`, { decisions: { call_2: { approve: true } } });
  const rest = await stream.rest();
  expect(textIn(rest)).toBe("Paid.");
  expect(logged([...before, ...rest])).toEqual((await get(path)).body.events);
});

test("follows a run that is driven elsewhere, and leaves it to its holder", async () => {
  const file = join(folderWith(), "runs.db");
  const answer = gate("Paid.");
  const running = bank([paying(10), answer.step], { store: sqlite(file) }).agent.run("Pay.");
  await answer.reached;
  const { get, events, model } = await serveBank([], { store: sqlite(file) });
  const id = (await get<RunList>("/api/runs")).body.runs[0]?.id;
  const stream = await events(`/api/runs/${id}/events`);
  const early = await stream.until("call.ended");
  answer.open();
  expect([...early, ...(await stream.rest())]).toEqual((await get(`/api/runs/${id}`)).body.events);
  expect([(await running).status, model.requests]).toEqual(["done", []]);
});

test("a reader that does not read holds up no run, is kept little, and catches up", async () => {
  const chatter = tool({
    description: "Reports its progress",
    async run(_args, { progress }) {
      for (let i = 0; i < 20_000; i++) {
        progress(`${i}`.padEnd(2000));
        if (i % 100 === 0) await setImmediate();
      }
    },
  });
  const model = scripted([{ calls: [{ tool: "chatter" }] }, "Done."]);
  const { app, get, reaches } = await host(agent({ model, tools: { chatter } }));
  // With no socket, whose buffers would take an unknown share.
  const response = await app.fetch(new Request("http://localhost/api/runs", streaming()));
  const run = await reaches(`${(await get<RunList>("/api/runs")).body.runs[0]?.id}`, "done");
  const read = [...(await response.text()).matchAll(/^data: (.*)/gm)].map(([, data]) => JSON.parse(`${data}`));
  expect(logged(read)).toEqual(run.events);
  expect(read.length).toBeLessThan(1200);
  expect(read.map(({ type }) => type)).toContain("text.reset");
});

test("a silent stream gets keep-alives", async () => {
  const { app, run } = await serveBank([paying(60)]);
  const { id } = await run();
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const response = await app.fetch(new Request(`http://localhost/api/runs/${id}/events`));
  const reader = (response.body as ReadableStream<BufferSource>).pipeThrough(new TextDecoderStream()).getReader();
  expect((await reader.read()).value).toContain("run.ended");
  await vi.advanceTimersByTimeAsync(17_000);
  expect((await reader.read()).value).toBe(":\n\n");
});

test("streams are limited, and one that is left frees its place", async () => {
  const { run, events, send, post } = await serveBank([paying(60)], {}, { limits: { followers: 1 } });
  const path = `/api/runs/${(await run()).id}/events`;
  expect((await post("/api/runs", { input: "x", wait: true, attachments: 1 })).status).toBe(400);
  expect((await send(path, { method: "HEAD" })).status).toBe(200);
  const stream = await events(path);
  expect((await post("/api/runs", { input: "x", wait: true })).body.error?.code).toBe("too_many_followers");
  stream.leave();
  await expect.poll(async () => (await send(path, { method: "HEAD" })).status, { timeout: 30_000 }).toBe(200);
});
