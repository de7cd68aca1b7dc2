// Which requests are one conversation, whose it is, and what its client reported.
import { forget } from "bylaw";
import { scripted } from "bylaw/testing";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { CLIENTS, FORMS, inbox, post } from "./support.ts";
import { clerk, conversationsIn, get, LOOK_FIRST, newStore, TOOLS, talkShop, transcriptOf, turn } from "./talks.ts";

const connect = ({ url }, setup = {}) => CLIENTS.chat({ url, tools: TOOLS, ...setup });
const JSON_HEADERS = { "content-type": "application/json" };
const PAID = '{"id":"A","status":"paid"}';

describe("a conversation", () => {
  test.each(FORMS)("$name: is one transcript, across two servers", async (form) => {
    const store = newStore();
    const shops = [await talkShop({ store, rules: [LOOK_FIRST] }), await talkShop({ store, rules: [LOOK_FIRST] })];
    const clients = shops.map(({ url }) => form.connect({ url, tools: TOOLS }));
    const [first, second] = clients;
    const user = form.api === "messages" ? { metadata: { user_id: "ada" } } : { user: "ada" };
    let requests = 0;
    const byTurns = {
      ...first,
      async ask(extra) {
        if (requests++ % 2 === 0) return first.ask(extra);
        second.history.splice(0, Infinity, ...first.history);
        return second.ask(extra).finally(() => first.history.splice(0, Infinity, ...second.history));
      },
    };
    for (const text of ["Hi", "get_order A", "refund A", "Bye"]) await turn(byTurns, text, user);

    expect(await transcriptOf(shops[0])).toEqual([
      ...["Hi", "Re: Hi", "get_order A", `get_order: ${PAID}`, `Re: ${PAID}`],
      ...["refund A", 'refund: "refunded A"', 'Re: "refunded A"', "Bye", "Re: Bye"],
    ]);
    const runs = (await store.listRuns()).reverse();
    const expected = [undefined, ...Array(5).fill(runs[0].id)].map((name) => [name, "ada", undefined]);
    expect(runs.map(({ conversation, user, warnings }) => [conversation, user, warnings])).toEqual(expected);
    const { reported } = await get(`${shops[0].url}/api/runs/${runs[1].id}`);
    expect(reported).toMatchObject([{ call: "call_1", outcome: "ok", result: JSON.parse(PAID), run: runs[2].id }]);
  });

  test("goes on through stored responses, though their instructions change", async () => {
    const shop = await talkShop();
    const { responses } = new OpenAI({ baseURL: `${shop.url}/v1`, apiKey: "unused" });
    let previous_response_id: string | undefined;
    for (const input of ["One", "Two", "Three"])
      previous_response_id = (
        await responses.create({ model: "any", input, instructions: input, previous_response_id })
      ).id;
    expect(await conversationsIn(shop.store)).toEqual([["One", "Two", "Three"]]);
  });

  test.each(["/v2/chat/completions", "/rpc/2.0/ai_custom/v1/wenxinworkshop/chat/completions"])(
    "goes on at Qianfan's %s",
    async (path) => {
      const shop = await talkShop();
      const messages = ["One", "Re: One", "Two"].map((content, i) => ({
        role: i === 1 ? "assistant" : "user",
        content,
      }));
      for (const end of [1, 3])
        await post(shop.url + path, { model: "any", messages: messages.slice(0, end), user_id: "li" });
      expect(await shop.store.listRuns()).toMatchObject([
        { user: "li", conversation: expect.any(String) },
        { user: "li" },
      ]);
    },
  );

  test("goes on through a confirmation and an approval, and shows each once", async () => {
    const rules = [
      { id: "sure", on: "get_order", confirm: "Look?" },
      { id: "large", on: "refund", approve: true },
    ];
    const shop = await talkShop({ rules });
    const client = connect(shop);
    for (const text of ["Hi", "get_order A", "yes"]) await turn(client, text);
    await Promise.all([turn(client, "refund A"), inbox(shop.url).settle({ approve: true })]);
    expect(await transcriptOf(shop)).toEqual([
      ...["Hi", "Re: Hi", "get_order A", `get_order: ${PAID}`, "Look?", "decision", `Re: ${PAID}`],
      ...["refund A", 'refund: "refunded A"', "decision", 'Re: "refunded A"'],
    ]);
  });

  test.each([
    [
      "a clock in its system text",
      (history, i) => history.splice(0, i && 1, { role: "system", content: `${i} o'clock` }),
    ],
    [
      "only its last turn",
      (history) =>
        history.splice(
          0,
          Math.max(
            0,
            history.findLastIndex(({ role }) => role === "user"),
          ),
        ),
    ],
  ])("with %s goes on by its call ids, or by its user", async (_name, change) => {
    for (const [texts, extra] of [
      [["get_order A", "get_order B", "get_order C"], {}],
      [["One", "Two", "Three", "Four"], { user: "ada" }],
    ]) {
      const shop = await talkShop();
      const client = connect(shop);
      for (const [i, text] of texts.entries()) {
        change(client.history, i);
        await turn(client, text, extra);
      }
      expect((await conversationsIn(shop.store)).map((inputs) => [...new Set(inputs)])).toEqual([texts]);
    }
  });

  test("keeps a reply that the client put in itself", async () => {
    const shop = await talkShop();
    const client = connect(shop);
    await turn(client, "One");
    client.history.push({ role: "user", content: "Help" }, { role: "assistant", content: "Type a question." });
    await turn(client, "Two");
    expect(await transcriptOf(shop)).toEqual(["One", "Re: One", "Help", "Type a question.", "Two", "Re: Two"]);
  });

  test("keeps its edits, side requests and retries, and reads as what the client went on from", async () => {
    const shop = await talkShop();
    const client = connect(shop);
    await turn(client, "One");
    await turn(client, "Title this chat", { tools: undefined });
    client.history.length = 2;
    await turn(client, "Twp");
    client.history.length = 2;
    await turn(client, "Two");
    client.history.pop();
    await client.ask();
    await expect(turn(client, "Fail")).rejects.toThrow("400");
    await turn(client, "Three");
    expect(await conversationsIn(shop.store)).toEqual([
      ["One", "Title this chat", "Twp", "Two", "Two", "Fail", "Three"],
    ]);
    expect(await transcriptOf(shop)).toEqual([
      ...["One", "Re: One", "Two", "Re: Two", "again", "Re: Two", "Fail", "failure", "Three", "Re: Three"],
    ]);
  });
});

describe("people who begin alike", () => {
  test("have a conversation each, even if nothing but their later words tells them apart", async () => {
    const shop = await talkShop();
    const clients = [connect(shop), connect(shop), connect(shop)];
    for (const client of clients) await turn(client, "Hi");
    for (const word of ["I am", "Bye from"])
      await Promise.all(clients.map((client, i) => turn(client, `${word} ${i}`)));
    const expected = [0, 1, 2].map((i) => ["Hi", `I am ${i}`, `Bye from ${i}`]);
    expect((await conversationsIn(shop.store)).sort()).toEqual(expected);
    // An edit of the second message could be anyone's.
    clients[0].history.length = 2;
    await turn(clients[0], "Who am I?");
    expect((await conversationsIn(shop.store)).at(-1)).toEqual(["Who am I?"]);
  });

  test("are told apart by the replies that they got", async () => {
    const shop = await talkShop({ model: scripted(["Hello", "Hello there", "Yes", "Yes"]) });
    const clients = [connect(shop), connect(shop)];
    for (const client of clients) await turn(client, "Hi");
    // Another server has none of these turns at hand.
    const other = await talkShop({ store: shop.store, model: shop.model });
    for (const [i, { history }] of clients.entries())
      await post(`${other.url}/v1/chat/completions`, {
        model: "any",
        messages: [...history, { role: "user", content: `${i}` }],
      });
    expect((await conversationsIn(shop.store)).map((inputs) => inputs.at(-1))).toEqual(["0", "1"]);
  });

  test.each([
    ["one server", 0],
    ["two", 1],
  ])("are each asked their own question, on %s", async (_name, other) => {
    const options = { store: newStore(), rules: [{ id: "sure", on: "refund", confirm: "Sure?" }] };
    const shops = [await talkShop(options), await talkShop(options)];
    const [ada, bob] = [connect(shops[0]), connect(shops[other])];
    await turn(ada, "refund A", { user: "ada" });
    await turn(bob, "refund A", { user: "bob" });
    await turn(ada, "No, I have moved to Leeds", { user: "ada" });
    // Going back to her own question, she must not come upon his.
    ada.history.length = 2;
    await turn(ada, "No, to York", { user: "ada" });
    expect((await turn(bob, "yes", { user: "bob" })).received).toEqual([["refund", { id: "A" }]]);
    const runs = await options.store.listRuns();
    const logsOf = async (name: string) =>
      JSON.stringify(
        await Promise.all(runs.filter(({ user }) => user === name).map(({ id }) => options.store.read(id))),
      );
    expect(await logsOf("ada")).toMatch(/York.*Leeds/);
    expect(await logsOf("bob")).not.toMatch(/York|Leeds/);
    expect(runs.filter(({ status }) => status !== "done")).toEqual([]);
  });

  test("never share one across tokens, agents or users, even with the same call ids", async () => {
    const tokens = ["ada", "bob"].map((name) => ({ role: "caller", name, token: `${name}-secret-token` }));
    const shop = await talkShop({}, { tokens });
    const bank = await talkShop({ name: "bank", store: shop.store }, { tokens });
    const ada = connect(shop, { apiKey: tokens[0].token });
    await turn(ada, "get_order A", { user: "one" });
    const sent = [
      [shop, 1, "one"],
      [bank, 0, "one"],
      [shop, 0, "two"],
      [shop, 0, undefined],
      [shop, 0, "one"],
    ];
    for (const [i, [server, token, user]] of sent.entries()) {
      const other = connect(server, { apiKey: tokens[token].token });
      other.history.push(...ada.history);
      await turn(other, `${i}`, { user });
    }
    expect(await conversationsIn(shop.store)).toEqual([
      ["get_order A", "get_order A", "4"],
      ["0"],
      ["1"],
      ["2"],
      ["3"],
    ]);
  });
});

test("the client's user is trimmed, redacted and bounded, and never reaches the model", async () => {
  const shop = await talkShop({ redact: ["card"] });
  const long = "x".repeat(5000);
  const sent = [
    { user: " ada\n", safety_identifier: "f00d" },
    { user: "", safety_identifier: "f00d" },
    { user: 42 },
    { user: "card 4242 4242 4242 4242" },
    { metadata: { user_id: "bob", plan: "pro" } },
    { user: { id: 1 } },
    { user: `${long}1` },
    { user: `${long}2` },
  ];
  for (const extra of sent) await turn(connect(shop), "Hi", extra);
  const runs = (await shop.store.listRuns()).reverse();
  const users = runs.map(({ user }) => user);
  expect(users.slice(0, 6)).toEqual(["ada", "f00d", "42", "card [redacted:card]", "bob", undefined]);
  expect([users[6].length <= 256, users[6] === users[7]]).toEqual([true, false]);
  expect(runs.flatMap(({ warnings }, i) => (warnings ? i : []))).toEqual([4, 5]);
  expect(JSON.stringify(shop.model.requests)).not.toMatch(/ada|f00d|bob|xxx/);
});

test("onEvent hears a linked run's whole history, redacted", async () => {
  const shop = await talkShop({ redact: ["card"] });
  const client = connect(shop);
  for (const text of ["4242 4242 4242 4242", "get_order A"]) await turn(client, text);
  const heard = shop.events.findLast(({ type }) => type === "history.imported");
  expect(heard).toEqual((await get(`${shop.url}/api/runs/${heard.run}`)).events[1]);
  expect(JSON.stringify(heard)).not.toContain("4242");
});

describe("the store", () => {
  /** A conversation that ends in a question, so that its last run is paused. */
  async function asked(options = {}, api = "chat") {
    const shop = await talkShop({ rules: [LOOK_FIRST, { id: "sure", on: "refund", confirm: "Sure?" }], ...options });
    const client = CLIENTS[api]({ url: shop.url, tools: TOOLS });
    for (const text of ["get_order A", "refund A"]) await turn(client, text);
    return { ...shop, client, runs: (await shop.store.listRuns()).reverse() };
  }

  test("is pruned of a conversation only as a whole, and one that comes back begins anew", async () => {
    const { store, client, url } = await asked();
    expect(await store.prune(Date.now() + 1000)).toBe(0);
    expect((await turn(client, "yes")).received).toEqual([["refund", { id: "A" }]]);
    expect(await store.prune(Date.now() + 1000)).toBe(4);
    await turn(client, "Bye");
    expect(await conversationsIn(store)).toEqual([["Bye"]]);
    expect(await transcriptOf({ url, store })).toContain(`get_order: ${PAID}`);
  });

  test("keeps the stored responses of a conversation that it keeps", async () => {
    const { store, client } = await asked({}, "responses");
    const { replies } = await turn(client, "Title this chat", { tools: undefined });
    await store.prune(Date.now() + 1000);
    const { responses } = new OpenAI({ baseURL: `${(await talkShop({ store })).url}/v1`, apiKey: "unused" });
    const next = await responses.create({ model: "any", input: "Hi", previous_response_id: replies[0].raw.id });
    expect(next.output_text).toBe("Re: Hi");
  });

  test("gives the rules all the conversation when an approver's edit is checked", async () => {
    const shop = await talkShop({ rules: [LOOK_FIRST, { id: "large", on: "refund", approve: true }] });
    const client = connect(shop);
    await turn(client, "get_order A, get_order B");
    const refunding = turn(client, "refund A");
    const { id, pending } = await inbox(shop.url).next();
    const edit = async (order: string) => {
      const body = { strict: true, decisions: { [pending[0].call]: { approve: true, args: { id: order } } } };
      return (await post(`${shop.url}/api/runs/${id}/decisions`, body, { headers: JSON_HEADERS })).ok;
    };
    expect([await edit("C"), await edit("B")]).toEqual([false, true]);
    expect((await refunding).received).toEqual([["refund", { id: "B" }]]);
  });

  test("forgets a whole conversation by any of its requests, and no other", async () => {
    const shop = await asked();
    await turn(connect(shop), "Hi");
    expect(await forget(shop.store, { thread: shop.runs[1].id })).toMatchObject({
      runs: 3,
      unfinished: [shop.runs[2].id],
    });
    expect(await conversationsIn(shop.store)).toEqual([["Hi"]]);
  });

  test("that lacks a part lets no call through, and the run can still be read and cancelled", async () => {
    const { store, runs, url } = await asked();
    await store.erasure.erase([runs[1].id]);
    const path = `${url}/api/runs/${runs[2].id}`;
    const decided = await inbox(url).decide(runs[2].id, { [runs[2].pending[0].call]: { confirm: true } });
    expect((await decided.json()).error.code).toBe("store_corrupt");
    expect((await get(path)).error.code).toBe("store_corrupt");
    expect((await get(`${path}?history=stored`)).status).toBe("paused");
    expect((await (await post(`${path}/cancel`, {}, { headers: JSON_HEADERS })).json()).status).toBe("aborted");
  });

  test("of a program's own, which may prune any thread, keeps each run whole", async () => {
    const store = { ...newStore(), index: undefined };
    const { runs, client } = await asked({ store });
    expect(runs[2].conversation).toBe(runs[0].id);
    await store.erasure.erase([runs[0].id, runs[1].id]);
    expect((await turn(client, "yes")).received).toEqual([["refund", { id: "A" }]]);
  });

  test("that cannot be searched costs the link, and not the reply", async () => {
    const working = newStore();
    const store = { ...working, index: { ...working.index, find: () => Promise.reject(new Error("No index.")) } };
    const errors = [];
    const client = connect(
      await talkShop({ store, model: scripted(clerk) }, { onError: (error) => errors.push(error.message) }),
    );
    await turn(client, "One");
    expect([(await turn(client, "Two")).text, errors]).toEqual(["Re: Two", ["No index."]]);
  });
});
