import { type McpOptions, mcp } from "bylaw/mcp";
import { describe, expect, test } from "vitest";
import { caller, httpDepot, stdioDepot } from "./servers.ts";

const remote = async (options?: { stream: boolean }) => ({ url: (await httpDepot(options)).url });

describe("the list of tools", () => {
  test("holds every page", async () => {
    expect(Object.keys(await mcp(await remote()))).toHaveLength(9);
  });

  test("ends when a server repeats its cursor", async () => {
    const tools = await mcp({ ...stdioDepot, env: { CURSOR: "4" } });
    await tools.answer?.close?.();
    expect(Object.keys(tools)).toHaveLength(8);
  });

  test("reaches the model under distinct legal names, while rules use the real ones", async () => {
    const tools = {
      ...(await mcp({ ...stdioDepot, env: { NAME: "north" }, prefix: "north." })),
      ...(await mcp({ ...(await remote()), prefix: "south." })),
    };
    const probe = caller([], { tools });
    await probe.run();
    const specs = probe.model.requests[0]?.tools ?? [];
    expect(new Set(specs.map(({ name }) => name)).size).toBe(18);
    for (const { name } of specs) expect(name).toMatch(/^[\w-]{1,64}$/);

    const listers = specs.filter(({ description }) => /^(depot|xxx)/.test(description));
    const rules = [{ id: "shut", on: "south.depot.items/list", require: "false" }];
    const { calls } = await caller([listers.map(({ name }) => ({ tool: name }))], { tools, rules }).run();
    expect(calls.map((call) => call.result ?? call.rule).sort()).toEqual(["a", "a", "b", "b", "north", "shut"]);
  });
});

describe("a result", () => {
  const answer = async (result: object) => {
    const tools = await mcp(await remote());
    const { run, results } = caller([{ tool: "answer", args: { result } as never }], { tools });
    return { call: (await run()).calls[0], shown: results()[0] };
  };
  const text = (value: string) => ({ type: "text", text: value });

  test("with the error flag fails, whatever else it has, and satisfies no rule", async () => {
    const result = { isError: true, content: [text("depot shut")], structuredContent: { count: 0 } };
    const rules = [{ id: "ask-first", on: "pid", require: 'called("answer")' }];
    const tools = await mcp(await remote());
    const { run, events } = caller([{ tool: "answer", args: { result } }, { tool: "pid" }], { tools, rules });
    const { calls } = await run();
    expect(events.find((event) => event.type === "call.ended")).toMatchObject({ result: { count: 0 } });
    expect(calls).toMatchObject([{ outcome: "error", error: "depot shut" }, { outcome: "denied" }]);
  });

  test("gives rules its structured content and the model its text", async () => {
    const { call, shown } = await answer({ content: [text("Two"), text("crates")], structuredContent: { count: 2 } });
    expect([call?.result, shown?.text]).toEqual([{ count: 2 }, "Two\ncrates"]);
  });

  test.each([
    [{ structuredContent: { count: 2 } }, { count: 2 }, '{"count":2}'],
    [{ content: [text('{"count": 2}')] }, { count: 2 }, '{"count": 2}'],
    [{ content: [] }, null, "null"],
  ])("%j has one value and one text", async (result, value, shownText) => {
    const { call, shown } = await answer(result);
    expect([call?.result, shown?.text]).toEqual([value, shownText]);
  });

  test("attaches PDFs, reads text resources and names what no model can take", async () => {
    const blob = (mimeType: string) => ({ type: "resource", resource: { uri: "a://b", mimeType, blob: "aGk=" } });
    const audio = { type: "audio", mimeType: "audio/wav", data: "aGk=" };
    const { shown } = await answer({ content: [blob("application/pdf"), blob("text/plain"), audio] });
    expect(shown).toMatchObject({
      text: "hi\n[2 bytes of audio/wav, not shown]",
      attachments: [{ mediaType: "application/pdf", data: "aGk=" }],
    });
  });

  test.each([
    ["stdio", async () => stdioDepot],
    ["an event stream", () => remote()],
    ["a JSON body", () => remote({ stream: false })],
  ])("keeps the digits of a 64-bit id over %s", async (_name, address) => {
    const { run, results } = caller([{ tool: "order", args: { shelf: 1 } }], { tools: await mcp(await address()) });
    expect((await run()).calls).toMatchObject([{ outcome: "ok", result: { id: "7301234567890123457", count: 2 } }]);
    expect(results()[0]?.text).toContain("7301234567890123457");
  });
});

describe("options", () => {
  test.each([
    [{}, 'either a "command" or a "url"'],
    [{ command: "a", url: "http://127.0.0.1" }, 'either a "command" or a "url"'],
    [{ command: "a", readonly: [] }, 'readonly: unknown option. Did you mean "readOnly"?'],
    [{ command: "a", headers: { a: "b" } }, "headers: unknown option"],
    [{ url: "localhost:3000" }, "url: must be an http:// or https:// URL."],
    [{ url: "http://me:secret@127.0.0.1" }, 'url: must hold no credentials. Put them in "headers".'],
  ])("%j is refused", async (options, message) => {
    await expect(mcp(options as McpOptions)).rejects.toThrow(message);
  });

  test("a name that the server lacks gets a suggestion, and the session is ended", async () => {
    const depot = await httpDepot();
    await expect(mcp({ url: depot.url, only: ["order"], readOnly: ["ordre"] })).rejects.toThrow(
      'readOnly[0]: the server has no tool "ordre". Did you mean "order"?',
    );
    expect(depot.sessions.size).toBe(0);
  });
});
