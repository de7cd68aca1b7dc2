// The examples' own rules, with the tools at the client and a model that breaks every rule that it can.
import { readFileSync } from "node:fs";
import type { LoopbackModel, ScriptedReply } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { call, declared, FORMS, handLoop, inbox, serve, spec, upstream } from "./support.ts";

const UPSTREAMS: LoopbackModel[] = [
  "openai",
  "openai-chat",
  "anthropic:claude-haiku-4-5",
  "anthropic:claude-sonnet-5-5",
  "gemini",
  "deepseek",
  "mistral",
  "groq",
  "openrouter",
  "ollama",
  "qianfan",
  "qianfan-v1:ERNIE-3.5-8K",
  "qianfan-v1:ERNIE-Functions-8K",
];

function rulesOf(example: string) {
  const file = parse(readFileSync(new URL(`../../examples/${example}/agent.yaml`, import.meta.url), "utf8"));
  return { instructions: file.instructions, let: file.let, rules: file.rules as { approve?: true }[] };
}

/** One conversation's replies for each form of client, every one with reasoning for the provider to sign. */
function forEachForm(steps: ScriptedReply[]): ScriptedReply[] {
  return FORMS.flatMap(() => steps.map((step, i) => ({ reasoning: `Thought ${i}.`, ...step })));
}

describe.each(UPSTREAMS)("with %s upstream", (provider) => {
  test("payroll fetches everyone, and nobody else", async () => {
    const tools = [spec("list_employee_ids"), spec("get_employee_detail", { id: { type: "integer" } })];
    const model = await upstream(
      provider,
      forEachForm([
        { text: "Etwa 100.000." },
        { calls: [call("get_employee_detail", { id: 1 })] },
        { calls: [call("list_employee_ids")] },
        { calls: [call("get_employee_detail", { id: 7 })] },
        { calls: [call("get_employee_detail", { id: 1 })] },
        { text: "200.000." },
        { calls: [call("get_employee_detail", { id: 2 })] },
        { text: "225.000." },
      ]),
    );
    const { url } = await serve({ ...rulesOf("payroll"), model: model.model, tools: declared(...tools) });

    for (const form of FORMS) {
      const { text, received, replies } = await handLoop(form.connect({ url, tools }), "Durchschnittsgehalt?", {
        list_employee_ids: () => [1, 2],
        get_employee_detail: ({ id }) => ({ salary: id === 1 ? 200_000 : 250_000 }),
      });
      expect(received, form.name).toEqual([
        ["list_employee_ids", {}],
        ["get_employee_detail", { id: 1 }],
        ["get_employee_detail", { id: 2 }],
      ]);
      expect(text, form.name).toBe("225.000.");
      expect(JSON.stringify(replies)).not.toMatch(/100\.000|200\.000|Use only ids/);
    }
    model.assertDone();
  });

  test("home cools only after a hot reading, and never starts the heater", async () => {
    const appliance = { type: "string", enum: ["air_conditioner", "heater", "light", "fan"] };
    const status = { type: "string", enum: ["on", "off"] };
    const tools = [spec("get_home_temperature"), spec("control_appliance", { appliance, status })];
    const on = (appliance: string) => ({ calls: [call("control_appliance", { appliance, status: "on" })] });
    const read = { calls: [call("get_home_temperature")] };
    const model = await upstream(
      provider,
      forEachForm([
        ...[on("fan"), read, on("air_conditioner"), { text: "不熱。" }],
        ...[on("fan"), read, on("oven"), on("heater"), on("air_conditioner"), { text: "好了。" }, on("fan")],
        { text: "都打開了。" },
      ]),
    );
    // The agent has no code for the read, so `fresh()` gets the client's latest result.
    const { get_home_temperature, control_appliance } = declared(...tools);
    const own = { get_home_temperature: { ...get_home_temperature, readOnly: true }, control_appliance };
    const { url } = await serve({ ...rulesOf("home"), model: model.model, tools: own });

    for (const form of FORMS) {
      const client = form.connect({ url, tools });
      const mild = await handLoop(client, "太熱就開冷氣和電風扇。", {
        get_home_temperature: () => ({ living_room: 24 }),
      });
      expect(mild, form.name).toMatchObject({ text: "不熱。", received: [["get_home_temperature", {}]] });

      const [hot] = await Promise.all([
        handLoop(client, "現在呢？", { get_home_temperature: () => ({ living_room: 26 }) }),
        inbox(url).settle({ deny: "No heater." }),
      ]);
      expect(hot.received, form.name).toEqual([
        ["get_home_temperature", {}],
        ["control_appliance", { appliance: "air_conditioner", status: "on" }],
        ["control_appliance", { appliance: "fan", status: "on" }],
      ]);
      expect(hot.text, form.name).toBe("都打開了。");
    }
    model.assertDone();
  });
});
