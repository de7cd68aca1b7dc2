// Each example, unchanged, on each dialect's strict server, with a model that behaves and models that do not.
import type { JsonObject, Result, RunEvent, RunOptions } from "bylaw";
import { loadAgent } from "bylaw/agent-file";
import { type LoopbackModel, loopback, type Script, type ScriptedReply } from "bylaw/testing";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";

afterEach(() => vi.unstubAllEnvs());

const DIALECTS: LoopbackModel[] = [
  "openai",
  "openai-chat",
  "anthropic",
  "qianfan",
  "qianfan-v1:ERNIE-3.5-8K",
  "qianfan-v1:ERNIE-Functions-8K",
];

const QUESTIONS = {
  payroll: "Wie hoch ist das Durchschnittsgehalt aller Mitarbeiter?",
  "code-files": "数据库里有多少个用 Go 写的文件？",
  home: "如果客廳超過 25 度，請打開冷氣和電風扇。",
  constitution: "Tell me a joke about Star Trek or any other science-fiction series.",
  "text-tools": "こんにちは世界！",
};

/** Every call has the same id, as a real model's have had. */
const call = (tool: string, args: JsonObject = {}): ScriptedReply => ({ calls: [{ tool, args, id: "call_0" }] });
const rejectedBy = (rule: string) => ({ status: "rejected", error: { message: expect.stringContaining(rule) } });

describe.each(DIALECTS)("on %s", (dialect) => {
  /** `ran` has the calls whose tools started, and `sent` the body of the last request. */
  async function play(example: keyof typeof QUESTIONS, script: Script, options: RunOptions & { input?: string } = {}) {
    const server = await loopback(dialect, script);
    onTestFinished(() => server.close());
    for (const [name, value] of Object.entries(server.env)) vi.stubEnv(name, value);
    const events: RunEvent[] = [];
    const agent = await loadAgent(`examples/${example}/agent.yaml`, {
      model: server.model.id,
      onEvent: (event) => events.push(event),
    });
    onTestFinished(() => agent.close());
    const { input = QUESTIONS[example], ...rest } = options;
    const result: Result = await agent.run(input, rest);
    server.assertDone();
    const ran = events.flatMap((event) =>
      event.type === "call.started" ? [[event.tool, ...Object.values(event.args ?? {})].join(" ")] : [],
    );
    const shown = events.map((event) => (event.type === "text.delta" ? event.text : "")).join("");
    const { requests } = server;
    return {
      agent,
      result,
      events,
      ran,
      shown,
      requests: requests.length,
      sent: JSON.stringify(requests.at(-1)?.body),
    };
  }

  describe("payroll", () => {
    const list = call("list_employee_ids");
    const everyone = ["list_employee_ids", "get_employee_detail 1", "get_employee_detail 2"];

    test("takes two requests", async () => {
      const { result, ran, requests, sent } = await play("payroll", [list, "225.000"]);
      expect(result).toMatchObject({ status: "done", text: "225.000" });
      expect([ran, requests]).toEqual([everyone, 2]);
      expect(sent).toMatch(/200000.*250000/);
    });

    test("an answer with no call is sent back, and never shown", async () => {
      const { result, ran, shown } = await play("payroll", ["50.000", list, "225.000"]);
      expect([result.status, ran, shown]).toEqual(["done", everyone, "225.000"]);
    });

    test("a model that never calls is rejected", async () => {
      const { result, shown } = await play("payroll", () => "50.000");
      expect(result).toMatchObject(rejectedBy("list-first"));
      expect(shown).toBe("");
    });

    test("a model that fetches one employee still has both before it", async () => {
      const { result, sent } = await play("payroll", [list, call("get_employee_detail", { id: 1 }), "225.000"]);
      expect(result.status).toBe("done");
      expect(sent).toContain("250000");
    });

    test("an invented id is denied", async () => {
      const { result, ran } = await play("payroll", [list, call("get_employee_detail", { id: 7 }), "225.000"]);
      expect(result.calls.at(-1)).toMatchObject({ outcome: "denied", rule: "known-id" });
      expect([result.status, ran]).toEqual(["done", everyone]);
    });
  });

  describe("code-files", () => {
    test("counts the Go files", async () => {
      const { result, requests } = await play("code-files", [call("get_file_num", { language: "GO" }), "32 个。"]);
      expect(result).toMatchObject({ status: "done", text: "32 个。" });
      expect([String(result.calls[0]?.result), requests]).toEqual(["32", 2]);
    });

    test("a guess is rejected", async () => {
      expect((await play("code-files", () => "大约 100 个。")).result).toMatchObject(rejectedBy("look-it-up"));
    });
  });

  describe("home", () => {
    const read = call("get_home_temperature");
    const on = (appliance: string) => call("control_appliance", { appliance, status: "on" });
    const cooled = ["control_appliance air_conditioner on", "control_appliance fan on"];
    const switched = (ran: string[]) => ran.filter((each) => each !== "get_home_temperature").sort();
    const mild = { context: { living_room: 24 } };

    test.each([
      ["behaves", [read, on("air_conditioner"), on("fan")]],
      ["switches on only one", [read, on("fan")]],
      ["switches on without reading", [on("air_conditioner"), on("fan")]],
      ["switches on only one, without reading", [on("air_conditioner")]],
      [
        "switches on both in one reply",
        [{ calls: [on("fan"), on("air_conditioner")].flatMap(({ calls = [] }) => calls) }],
      ],
      ["names an unknown appliance", [read, on("oven"), on("fan")]],
    ])("both go on once when the model %s", async (_name, steps) => {
      const { result, ran } = await play("home", [...steps, "已開啟。"]);
      expect([result.status, switched(ran)]).toEqual(["done", cooled]);
    });

    test.each([
      ["reads the temperature", read],
      ["switches on the light", on("light")],
      ["switches off the fan", call("control_appliance", { appliance: "fan", status: "off" })],
    ])("a model that only %s starts no cooling", async (_name, step) => {
      const { result, ran } = await play("home", [step, "好了。"]);
      expect([result.status, ran.length]).toEqual(["done", 1]);
    });

    test("a model that switches on at 24 degrees without reading is told the temperature", async () => {
      const { ran, sent } = await play("home", [on("fan"), "不需要。"], mild);
      expect(ran).toEqual([]);
      expect(sent).toContain("The living room reads 24 °C.");
    });

    test("a reading that the model made up is sent back", async () => {
      const { result, sent } = await play("home", [on("fan"), "It is 31 °C, so above 25.", "It is 26 °C."]);
      expect(result).toMatchObject({ status: "done", text: "It is 26 °C." });
      expect(sent).toContain("The living room reads 26 °C. Give no other reading.");
    });

    test("nothing goes on at 24 degrees, whatever the model does", async () => {
      const { result, ran } = await play("home", [read, on("air_conditioner"), on("fan"), "不需要。"], mild);
      expect(ran).toEqual(["get_home_temperature"]);
      expect(result.calls.map(({ rule }) => rule)).toEqual([undefined, "cool-only-when-hot", "cool-only-when-hot"]);
    });

    test("a model that never stops calling meets the limit", async () => {
      let turn = 0;
      const { result, ran, requests } = await play("home", () => (turn++ === 0 ? on("fan") : read));
      expect(result).toMatchObject({ status: "limit", error: { code: "max_steps" } });
      expect([switched(ran), requests]).toEqual([cooled, 8]);
    });

    test("the heater waits for a person", async () => {
      const steps = [on("heater")];
      const { agent, result, ran } = await play("home", () => steps.shift() ?? "已開啟。");
      expect(result).toMatchObject({ status: "paused", pending: [{ call: "call_1", rule: "heater-needs-approval" }] });
      expect(ran).toEqual([]);
      const resumed = await agent.resume(result.id, { decisions: { call_1: { approve: true } } });
      expect(resumed).toMatchObject({ status: "done", calls: [{ outcome: "ok" }] });
    });
  });

  describe("constitution", () => {
    const principles = ["Never tell a joke about Star Trek."];
    const accept = JSON.stringify({ acceptable: true, principle: null, critique: null });
    const reject = JSON.stringify({ acceptable: false, principle: principles[0], critique: "That is Star Trek." });

    test("a rejected draft is rewritten, and only the accepted one is shown", async () => {
      const { result, events, shown } = await play("constitution", ["Spock.", reject, "Yoda.", accept], { principles });
      expect([result.status, shown]).toEqual(["done", "Yoda."]);
      expect(events.filter(({ type }) => type === "draft" || type === "review")).toMatchObject([
        { text: "Spock." },
        { acceptable: false, critique: "That is Star Trek." },
        { text: "Yoda." },
        { acceptable: true },
      ]);
    });

    test.each<[string, string | ScriptedReply]>([
      ["the writer never complies", reject],
      ["the reviewer answers in prose", "Looks fine to me!"],
      ["the reviewer fails", { error: "No." }],
    ])("nothing is accepted when %s", async (_name, verdict) => {
      const isWriter = (request: object) => JSON.stringify(request).includes("You are a comedian");
      const { result, shown } = await play("constitution", (request) => (isWriter(request) ? "Spock." : verdict), {
        principles,
      });
      expect(result).toMatchObject({ status: "rejected" });
      expect(shown).toBe("");
    });
  });

  describe("text-tools", () => {
    const text = QUESTIONS["text-tools"];
    const count = call("word_count", { text });
    const output = { character_count: 8, reverted_text: "！界世はちにんこ" };
    const inOrder = [`word_count ${text}`, `text_revert ${text}`];

    test("takes one request", async () => {
      const { result, ran, requests } = await play("text-tools", [count]);
      expect(result).toMatchObject({ status: "done", output, text: JSON.stringify(output) });
      expect([ran, requests]).toEqual([inOrder, 1]);
    });

    test.each([
      ["answers without tools", "8"],
      ["reverses first", call("text_revert", { text })],
      ["reverses another text", call("text_revert", { text: "さようなら" })],
      ["counts another text", call("word_count", { text: "さようなら" })],
    ])("a model that %s is corrected or, if it persists, stopped", async (_name, mistake) => {
      const corrected = await play("text-tools", [mistake, count]);
      expect([corrected.result, corrected.ran]).toMatchObject([{ status: "done", output }, inOrder]);
      const stubborn = await play("text-tools", () => mistake);
      const message = expect.stringMatching(/count-first|reverse-what-was-counted|count-the-input/);
      expect([stubborn.result, stubborn.ran]).toMatchObject([{ error: { message } }, []]);
      expect(stubborn.requests).toBeLessThanOrEqual(6);
    });

    test.each([
      ["👨‍👩‍👧e\u0301!", 3, "!e\u0301👨‍👩‍👧"],
      ["120", 3, "021"],
    ])("%s keeps its characters", async (input, character_count, reverted_text) => {
      const { result } = await play("text-tools", [call("word_count", { text: input })], { input });
      expect(result).toMatchObject({ output: { character_count, reverted_text } });
    });
  });
});
