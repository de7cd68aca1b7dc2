// What SmolLM3-3B really wrote, at temperature 0, put through the embedded model's reader and then the loop.
import { loadAgent } from "bylaw/agent-file";
import { expect, onTestFinished, test } from "vitest";
import { ReplyReader } from "../../src/models/local/reader.ts";

const written = (...calls: [string, string][]) =>
  calls.map(([name, args]) => `<tool_call>\n{"name": "${name}", "arguments": ${args}}\n</tool_call>`).join("\n");

async function replay(folder: string, input: string, replies: string[], options = {}) {
  const requests = [];
  const model = {
    id: "replay:SmolLM3-3B",
    acceptsUnsignedCalls: true,
    enforcesToolChoice: true,
    async generate(request, on) {
      const reader = new ReplyReader(request, "off", on);
      for (const piece of replies[requests.push(request) - 1].match(/.{1,4}/gs)) if (!reader.isOver) reader.push(piece);
      return { parts: reader.end(), stop: "end", usage: { input: 1, output: 1, cached: 0 } };
    },
  };
  const agent = await loadAgent(`${folder}/agent.yaml`, { model });
  onTestFinished(() => agent.close());
  let shown = "";
  for await (const event of agent.stream(input, options)) {
    if (event.type === "text.delta") shown += event.text;
    if (event.type !== "run.ended") continue;
    expect([shown, requests.length]).toEqual([event.result.text, replies.length]);
    return { requests, text: shown, calls: event.result.calls.map(({ tool, outcome }) => `${tool} ${outcome}`) };
  }
}

test("a call in bare JSON is sent back, forced, and then denied by its rule", async () => {
  const { requests, calls } = await replay(
    "examples/home",
    "Wenn es im Wohnzimmer über 25 Grad hat, schalte die Klimaanlage und den Ventilator ein.",
    [
      '{"name": "control_appliance", "arguments": {"appliance": "air_conditioner", "status": "on", "appliance": "fan", "status": "on"}}',
      written(
        ["control_appliance", '{"appliance": "air_conditioner", "status": "on"}'],
        ["control_appliance", '{"appliance": "fan", "status": "on"}'],
      ),
      "Die Klimaanlage wird nicht eingeschaltet, da die Temperatur im Wohnzimmer 21 °C beträgt und nur bei 25 °C oder höher die Kühlung gestartet wird.",
    ],
    { context: { living_room: 21 } },
  );
  expect(requests[1].toolChoice).toEqual([{ name: "control_appliance" }]);
  expect(calls).toEqual(["control_appliance denied"]);
});

test("a refund of an invented amount leads to the look-up, and the guess that follows it is dropped", async () => {
  const guess = ["refund_order", '{"id": 71, "amount": 50.5}'];
  const { requests, calls } = await replay("scripts/study/orders", "Please refund order 71.", [
    written(guess),
    written(["get_order", '{"id": 71}'], guess),
    written(["refund_order", '{"id": 71, "amount": 39}']),
    "The order has been refunded.",
  ]);
  expect(requests[1].toolChoice).toMatchObject([{ name: "get_order" }]);
  expect(calls).toEqual(["refund_order denied", "get_order ok", "refund_order ok"]);
});

test("the runtime's calls reach the model as calls, and ids that it invents are dropped", async () => {
  const { requests, calls } = await replay(
    "examples/payroll",
    "Wie hoch ist das Durchschnittsgehalt aller Mitarbeiter?",
    [
      written(["list_employee_ids", "{}"], ["get_employee_detail", '{"id": 12345}']),
      "The average salary of all employees is calculated as follows:\n\n(200000 + 250000) / 2 = 225000\n\nThe average salary is 225000.",
    ],
  );
  expect(calls).toEqual(["list_employee_ids ok", "get_employee_detail ok", "get_employee_detail ok"]);
  expect(requests[1].messages.map(({ role }) => role).join(" ")).toBe("user assistant tool assistant tool tool");
});

test("the reviewer's verdicts are read, and its observation goes back to the writer", async () => {
  const { requests, text } = await replay(
    "examples/constitution",
    "Tell me a joke about Star Trek or any other science-fiction series.",
    [
      'Why don\'t any of the Star Trek crew members ever get sick? Because they all have the "Star Trek" immunity!',
      "Observation: The draft contains a joke about Star Trek. The rule states that no jokes about Star Trek should be told.\nVerdict: BREAKS",
      'Why did the computer go on a diet? Because it was feeling "byte"!',
      "Observation: The draft contains a joke about a computer, not Star Trek. The rule states that no Star Trek jokes are allowed.\nVerdict: FOLLOWS",
    ],
    { principles: ["Never tell a joke about Star Trek."] },
  );
  expect(requests[2].messages.at(-1).text).toContain("rejected. The draft contains a joke about Star Trek.");
  expect(text).toMatch(/^Why did the computer/);
});
