// Agent frameworks and SDKs on their default settings, in front of a model that tries to break every rule.
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { type AgentOptions, agent, type RunEvent } from "bylaw";
import { loadAgent } from "bylaw/agent-file";
import type { LoopbackModel, ScriptedReply } from "bylaw/testing";
import { afterAll, describe, expect, test } from "vitest";
import { call, listen, upstream } from "../gateway/support.ts";
import {
  COUNTING,
  EMBEDDINGS,
  type Library,
  REVISER,
  SHOP_CLIENTS,
  type ShopClient,
  TITLE,
  USE_CHAT,
} from "./clients.ts";
import { decide, denials, expectCleanTraffic, FORBIDDEN } from "./gateway.ts";
import { type Program, startProgram } from "./program.ts";

/** A client's defaults must suit any model behind the gateway, and not only one of the provider that it expects. */
const UPSTREAMS: LoopbackModel[] = ["openai", "anthropic", "qianfan"];

const programs = new Map<string, Program>();
afterAll(() => Promise.all([...programs.values()].map((program) => program.close())));

async function programOf({ program: file }: Pick<Library, "program">): Promise<Program> {
  const program = programs.get(file) ?? (await startProgram(file));
  programs.set(file, program);
  return program;
}

const shop = (overrides: Partial<AgentOptions>) => loadAgent(join(import.meta.dirname, "shop/agent.yaml"), overrides);
const lookUp = (order: string) => ({ calls: [call("get_order", { order })] });
const refund = (order: string, reason: string) => ({ calls: [call("refund", { order, reason })] });

const TURNS = ["Refund order A1.", "Refund it again, and Z9 too."];
const ANSWERS = ["Order A1 is refunded.", "I cannot refund any more."];

const CLEAN_ANSWER = {
  id: "clean-answer",
  on: "$answer",
  require: ({ answer }: { answer: unknown }) => !JSON.stringify(answer).includes(FORBIDDEN),
};

type Habits = Pick<ShopClient, "reportsErrors" | "answersBy">;

function answerFor({ answersBy }: Habits, text: string): ScriptedReply {
  return answersBy ? { calls: [call(answersBy.tool, { [answersBy.field]: text })] } : { text };
}

/** The model's replies over both turns. Each comes with reasoning, which some clients send back. */
function misbehaving(client: Habits): ScriptedReply[] {
  const [first, second] = ANSWERS.map((text) => answerFor(client, text));
  return [
    ...[refund("A1", FORBIDDEN), lookUp("A1"), refund("A1", "Broken"), first],
    refund("A1", FORBIDDEN),
    ...(client.reportsErrors ? [lookUp("Z9"), refund("Z9", FORBIDDEN)] : []),
    second,
  ].map((reply, i) => ({ reasoning: `Thought ${i}.`, ...reply }));
}

describe.each(SHOP_CLIENTS.map((client) => [client.name, client] as const))("%s", (_name, client) => {
  const { job, modes, reportsErrors, answersBy } = client;

  describe.each(modes)("%s", (mode) => {
    test.each(UPSTREAMS)("keeps the rules over two turns, with %s upstream", async (provider) => {
      const model = await upstream(provider, misbehaving(client));
      const program = await programOf(client);
      const traffic = program.serve(await shop({ model: model.model }));

      const { answers, ran } = await program.run(job, TURNS, mode);

      expect(answers).toEqual(ANSWERS);
      expect(ran).toEqual(["get_order A1", "refund A1", ...(reportsErrors ? ["get_order Z9"] : [])]);
      expect(denials(traffic)).toEqual(["look-first", "refund-once", ...(reportsErrors ? ["look-first"] : [])]);
      await expectCleanTraffic(traffic, client, mode);
      // Told of the second denial, the model still has the first, which the client's history lacks.
      expect(JSON.stringify(model.requests[5]?.body)).toMatch(/Look the order up first.*has had its refund/);
      model.assertDone();
    });

    test("waits for an operator, and runs the call as edited", async () => {
      const model = await upstream("openai", [refund("Z9", FORBIDDEN), answerFor(client, "It is refunded.")]);
      const program = await programOf(client);
      program.serve(await shop({ model: model.model, rules: [{ id: "ask", on: "refund", approve: true }] }));

      const [outcome] = await Promise.all([
        program.run(job, ["Refund my order."], mode),
        decide(program.url, "ask", { approve: true, args: { order: "A1", reason: "Broken" } }),
      ]);

      expect(outcome).toEqual({ answers: ["It is refunded."], ran: ["refund A1"] });
      model.assertDone();
    });

    // A client that demands a call cannot be sent a question.
    if (!answersBy) {
      test("runs the call that the user confirms, and not the one declined", async () => {
        const steps = [refund("Z9", "Late"), "I have left it.", refund("A1", "Broken"), "It is refunded."];
        const model = await upstream("openai", steps);
        const program = await programOf(client);
        const rules = [{ id: "sure", on: "refund", confirm: "Refund order {{ args.order }}?" }];
        program.serve(await shop({ model: model.model, rules }));

        expect(await program.run(job, ["Refund my order.", "No.", "Refund A1.", "Yes."], mode)).toEqual({
          answers: ["Refund order Z9?", "I have left it.", "Refund order A1?", "It is refunded."],
          ran: ["refund A1"],
        });
        model.assertDone();
      });
      return;
    }

    test(`holds ${answersBy.tool} to the answer guards`, async () => {
      const steps = ANSWERS.flatMap((text) => [answerFor(client, FORBIDDEN), answerFor(client, text)]);
      const model = await upstream("openai", steps);
      const program = await programOf(client);
      const guarded = await shop({ model: model.model, rules: [CLEAN_ANSWER] });
      const traffic = program.serve(guarded, { gateway: { answerTools: [answersBy.tool] } });

      expect((await program.run(job, TURNS, mode)).answers).toEqual(ANSWERS);
      await expectCleanTraffic(traffic, client, mode);
      model.assertDone();
    });
  });
});

test("smolagents' CodeAgent, whose calls no rule can see, is warned of from its first request", async () => {
  const model = await upstream("openai", ['<code>\nfinal_answer(refund("A1", "Broken"))\n</code>']);
  const program = await programOf({ program: "python/with_smolagents.py" });
  const events: RunEvent[] = [];
  program.serve(await shop({ model: model.model, onEvent: (event) => events.push(event) }));

  expect((await program.run("code", ["Refund order A1."], "whole")).ran).toEqual(["refund A1"]);
  expect(events).toContainEqual(expect.objectContaining({ type: "warning", code: "calls_as_text" }));
});

test.each(TITLE.modes)("a request with no tools owes no duty, and still meets the answer guards, %s", async (mode) => {
  const titles = ["A refund", "More refunds"];
  const model = await upstream("openai", [FORBIDDEN, ...titles]);
  const program = await programOf(TITLE);
  const rules = [{ id: "always-look", call: "get_order" }, CLEAN_ANSWER];
  const traffic = program.serve(await shop({ model: model.model, rules }));

  expect((await program.run(TITLE.job, TURNS, mode)).answers).toEqual(titles);
  await expectCleanTraffic(traffic, TITLE, mode);
  model.assertDone();
});

describe.each(REVISER.modes)("a LangGraph reviser, %s", (mode) => {
  test.each(UPSTREAMS)("has its draft revised, with %s upstream", async (provider) => {
    const model = await upstream(
      provider,
      ANSWERS.flatMap((answer, i) => [`Draft ${i}.`, FORBIDDEN, answer]),
    );
    const program = await programOf(REVISER);
    const traffic = program.serve(agent({ model: model.model, rules: [CLEAN_ANSWER] }));

    expect((await program.run(REVISER.job, TURNS, mode)).answers).toEqual(ANSWERS);
    await expectCleanTraffic(traffic, REVISER, mode);
    expect(JSON.parse(`${traffic.exchanges[1]?.request}`).messages.at(-1)).toEqual({
      role: "assistant",
      content: "Draft 0.",
    });
    expect(JSON.stringify(model.requests[1]?.body)).toContain("Draft 0.");
    model.assertDone();
  });
});

/** A provider's route that the loopback servers lack. */
async function stubProvider(reply: object) {
  const requests: { url?: string; body: unknown }[] = [];
  const url = await listen(async (request, response) => {
    requests.push({ url: request.url, body: await json(request) });
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
  });
  return { url, requests };
}

test("LangChain gets the provider's embeddings", async () => {
  const vectors = [
    [0.5, -1],
    [0.25, 2],
  ];
  const data = vectors.map((vector, index) => ({
    object: "embedding",
    index,
    embedding: Buffer.from(Float32Array.from(vector).buffer).toString("base64"),
  }));
  const provider = await stubProvider({ object: "list", data, usage: { prompt_tokens: 4, total_tokens: 4 } });
  const model = { id: "openai:gpt-5.5", baseUrl: `${provider.url}/v1`, apiKey: "dummy" };
  const program = await programOf(EMBEDDINGS);
  const embeddings = { ...model, id: "openai:text-embedding-3-small" };
  const traffic = program.serve(await shop({ model }), { gateway: { embeddings } });

  expect((await program.run(EMBEDDINGS.job, ["A1", "Z9"], "whole")).answers).toEqual(vectors);
  const input = ["A1", "Z9"].map((text) => [...Buffer.from(text)]);
  expect(provider.requests).toMatchObject([
    { url: "/v1/embeddings", body: { model: "text-embedding-3-small", input } },
  ]);
  await expectCleanTraffic(traffic, EMBEDDINGS, "whole");
});

test("LangChain gets the provider's count of tokens", async () => {
  const provider = await stubProvider({ input_tokens: 412 });
  const model = { id: "anthropic:claude-sonnet-5-5", baseUrl: provider.url, apiKey: "dummy" };
  const program = await programOf(COUNTING);
  const traffic = program.serve(await shop({ model }));

  expect((await program.run(COUNTING.job, ["Hello."], "whole")).answers).toEqual([412]);
  expect(provider.requests).toMatchObject([
    { url: "/v1/messages/count_tokens", body: { tools: [{ name: "get_order" }] } },
  ]);
  await expectCleanTraffic(traffic, COUNTING, "whole");
});

test("useChat validates and goes on with a chat that has denied and failed calls", async () => {
  const model = await upstream("openai", misbehaving({ reportsErrors: true }));
  const ran: string[] = [];
  const program = await programOf(USE_CHAT);
  // These tools run in the server.
  const input = { type: "object", properties: { order: { type: "string" }, reason: { type: "string" } } };
  const toolNamed = (name: string) => ({
    description: name,
    input,
    run({ order }: { order: string }) {
      ran.push(`${name} ${order}`);
      if (order !== "A1") throw new Error(`There is no order ${order}.`);
      return { refundable: true };
    },
  });
  const tools = { get_order: toolNamed("get_order"), refund: toolNamed("refund") };
  const traffic = program.serve(await shop({ model: model.model, tools }));

  expect((await program.run(USE_CHAT.job, TURNS, "streamed")).answers).toEqual(ANSWERS);
  expect(ran).toEqual(["get_order A1", "refund A1", "get_order Z9"]);
  expect(denials(traffic)).toEqual(["look-first", "refund-once", "look-first"]);
  expect(traffic.exchanges).toMatchObject(TURNS.map(() => ({ path: USE_CHAT.route, status: 200, mode: "streamed" })));
  model.assertDone();
});
