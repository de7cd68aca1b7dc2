// Custom, namespaced, built-in and hosted tools.
import { policy } from "bylaw/policy";
import { scripted } from "bylaw/testing";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { read } from "../audit/forms-support.ts";
import { CLIENTS, call, declared, ENDPOINTS, post, serve, spec, upstream } from "./support.ts";

const [, RESPONSES, MESSAGES] = ENDPOINTS;
const SQL = spec("sql", { input: { type: "string" } });
const READS = { id: "reads", on: "sql", require: 'args.input.startsWith("select") && !called("sql")' };
const sql = (input: string) => ({ calls: [call("sql", { input })] });
const namespace = (name: string, ...tools: object[]) => ({ type: "namespace", name, description: "", tools });
const warningsIn = (events) => events.filter(({ type }) => type === "warning").map(({ message }) => message);

describe.each([false, true])("streamed: %s", (stream) => {
  const grammar = { syntax: "regex", definition: "[a-z 1]+" };
  const script = [sql("select ?"), sql("drop it"), sql("select 1"), sql("select 11"), "One."];

  test("a custom tool of Responses is under its grammar and its rules", async () => {
    const model = await upstream("anthropic", script);
    const { url } = await serve({ model: model.model, tools: declared(SQL), rules: [READS] });
    const client = CLIENTS.responses({ url, stream });
    const tools = [namespace("functions", { type: "custom", name: "sql", format: { type: "grammar", ...grammar } })];
    client.history.push({ type: "additional_tools", role: "developer", tools });
    client.say("Hi");
    const [item] = (await client.ask()).raw.output;
    expect(item).toMatchObject({ type: "custom_tool_call", name: "sql", namespace: "functions", input: "select 1" });
    for (const output of ["1", "more"])
      client.history.push({ type: "custom_tool_call_output", call_id: item.call_id, output });
    expect((await client.ask()).text).toBe("One.");
  });

  test("so is one of Chat Completions", async () => {
    const model = await upstream("openai", script);
    const { url } = await serve({ model: model.model, tools: declared(SQL), rules: [READS] });
    const client = CLIENTS.chat({ url, stream });
    const tools = [{ type: "custom", custom: { name: "sql", format: { type: "grammar", grammar } } }];
    client.say("Hi");
    const { raw } = await client.ask({ tools, tool_choice: { type: "custom", custom: { name: "sql" } } });
    const [made] = raw.choices[0].message.tool_calls;
    expect(made).toMatchObject({ type: "custom", custom: { name: "sql", input: "select 1" } });
    client.answer([[made, "1"]]);
    expect((await client.ask({ tools })).text).toBe("One.");
  });

  const exited = [{ stdout: "a", stderr: "", outcome: { type: "exit", exit_code: 0 } }];
  const removal = { type: "delete_file", path: "a" };
  test.each([
    [
      { type: "shell" },
      { commands: ["ls"] },
      { action: { commands: ["ls"] } },
      { output: exited },
      JSON.stringify(exited),
    ],
    [{ type: "local_shell" }, { command: ["ls"] }, { action: { type: "exec", env: {} } }, { output: "a" }, "a"],
    [{ type: "apply_patch" }, removal, { operation: removal }, { status: "failed", output: "No file." }, "No file."],
  ])("%j", async (tool, args, written, output, text) => {
    const model = scripted([{ calls: [{ tool: tool.type, args }] }, "Done."]);
    const client = CLIENTS.responses({ url: (await serve({ model })).url, stream });
    client.say("Hi");
    const [item] = (await client.ask({ tools: [tool], tool_choice: tool })).raw.output;
    expect(item).toMatchObject({ type: `${tool.type}_call`, ...written });
    client.history.push({ type: `${tool.type}_call_output`, call_id: item.call_id, ...output });
    await client.ask({ tools: [tool] });
    expect(model.requests[1].messages[2]).toMatchObject({ name: tool.type, text, isError: "status" in output });
    // A log is read with the arguments that the rules passed.
    expect(read(client.history).messages[1].parts[0].args).toEqual(args);
  });
});

test("a namespace is part of a tool's name, unless the agent declares only the plain one", async () => {
  const refund = { type: "function", name: "refund" };
  const model = scripted([{ calls: [call("refund")] }, { calls: [call("crm__find")] }]);
  const { url } = await serve({
    model,
    tools: declared(spec("refund")),
    rules: [{ id: "no", on: "refund", require: "false" }],
  });
  const client = CLIENTS.responses({ url });
  client.say("Hi");
  const tools = [namespace("shop", refund), namespace("crm", { type: "function", name: "find" })];
  expect((await client.ask({ tools })).raw.output).toMatchObject([
    { type: "function_call", name: "find", namespace: "crm" },
  ]);

  const twice = await post(url + RESPONSES.path, {
    ...RESPONSES.body,
    tools: [namespace("shop", refund), namespace("bank", refund)],
  });
  expect((await twice.json()).error.message).toContain('Declare one in the agent by its full name, "bank__refund"');
});

test("a policy reads a logged custom call in a namespace as the gateway does", async () => {
  const messages = [
    { role: "user", content: "Hi" },
    { type: "custom_tool_call", call_id: "a", namespace: "db", name: "sql", input: "select 1" },
    { type: "custom_tool_call_output", call_id: "a", output: "1" },
  ];
  const db = policy({ tools: declared(SQL), rules: [READS] });
  const proposed = { tool: "sql", args: { input: "select 2" } };
  expect(await db.check(proposed, { messages: messages.slice(0, 1) })).toMatchObject({ outcome: "allowed" });
  expect(await db.check(proposed, { messages })).toMatchObject({ outcome: "denied", rule: "reads" });
});

test("a client's search adds tools, and Codex's messages between agents are not the user's words", async () => {
  const model = scripted([{ calls: [call("tool_search", { query: "goal" })] }, "Found."]);
  const { url, events } = await serve({ model });
  const client = CLIENTS.responses({ url });
  const tools = [{ type: "tool_search", execution: "client" }];
  client.say("Hi");
  const [item] = (await client.ask({ tools })).raw.output;
  expect(item).toMatchObject({ type: "tool_search_call", execution: "client", arguments: { query: "goal" } });
  const parameters = { type: "object", properties: { note: { type: "string", encrypted: true } } };
  const found = [namespace("goals", { type: "function", name: "set", parameters })];
  client.history.push(
    { type: "tool_search_output", execution: "client", call_id: item.call_id, tools: found },
    { type: "agent_message", content: [{ type: "encrypted_content", encrypted_content: "Go on." }] },
  );
  await client.ask({ tools });
  expect(model.requests[1].tools[1].name).toBe("goals__set");
  expect(model.requests[1].tools[1].input.properties).toEqual({ note: { type: "string" } });
  expect(model.requests[1].messages.slice(2).map(({ text }) => text)).toEqual(['["goals__set"]', "Go on."]);
  expect(events.findLast(({ type }) => type === "run.started").input).toBe("Hi");
});

test("Anthropic's bash and editor get schemas, so that another provider's model can call them", async () => {
  const view = call("str_replace_based_edit_tool", { command: "view", path: "a" });
  const model = await upstream("openai", [{ calls: [call("bash", { command: "rm a" })] }, { calls: [view] }]);
  const rules = [{ id: "keep", on: "bash", require: '!args.command.startsWith("rm")' }];
  const { url } = await serve({
    model: model.model,
    rules,
    tools: declared(spec("bash", { command: { type: "string" } })),
  });
  const client = CLIENTS.messages({ url });
  client.say("Hi");
  const tools = [
    { type: "bash_20250124", name: "bash" },
    { type: "text_editor_20250728", name: view.tool },
  ];
  expect((await client.ask({ tools })).calls).toMatchObject([{ name: view.tool, args: view.args }]);
});

describe("a hosted tool", () => {
  const search = { type: "web_search" };
  const allowed = { gateway: { hostedTools: ["web_search"] } };
  const searching = { ...RESPONSES.body, tools: [search, { type: "shell", environment: { type: "container_auto" } }] };

  test("never reaches the model unless the agent allows it, and is refused if the request depends on it", async () => {
    const model = await upstream("openai", ["Hello."]);
    const { url, events } = await serve({ model: model.model });
    expect((await post(url + RESPONSES.path, searching)).status).toBe(200);
    expect(model.requests[0].body).not.toHaveProperty("tools");
    expect(warningsIn(events)).toEqual(["Left out, since gateway.hostedTools does not allow them: web_search, shell."]);
    for (const choice of [search, "required", { type: "allowed_tools", mode: "required", tools: [search] }]) {
      const refused = await post(url + RESPONSES.path, { ...searching, tool_choice: choice });
      expect((await refused.json()).error.message).toContain(`add "web_search" to the agent's gateway.hostedTools`);
    }
  });

  test("goes to a model of the client's API, and not to the reviewer or a model of another", async () => {
    const first = await upstream("anthropic", () => ({ error: { status: 401 } }));
    const verdict = JSON.stringify({ acceptable: true, principle: null, critique: null });
    const second = await upstream("openai", ["Hello.", verdict, "Hello.", verdict]);
    const { url, events } = await serve({ model: [first.model, second.model], principles: ["Be kind."] }, allowed);
    expect((await post(url + RESPONSES.path, searching)).status).toBe(200);
    expect(first.requests[0].body).not.toHaveProperty("tools");
    expect(second.requests.map(({ body }) => body.tools)).toEqual([[search], undefined]);
    expect(warningsIn(events)).toContain("The provider may run web_search. No rule sees those calls or their results.");

    expect((await post(url + RESPONSES.path, { ...searching, tool_choice: search })).status).toBe(200);
    expect(second.requests[2].body).toMatchObject({ tool_choice: search });
  });

  test("is allowed in any version, and its calls in a history are left out", async () => {
    const model = await upstream("anthropic", ["Hello."]);
    const { url, events } = await serve({ model: model.model }, allowed);
    const tools = [{ type: "web_search_20250305", name: "web_search", max_uses: 2 }];
    const content = [{ type: "server_tool_use" }, { type: "web_search_tool_result" }, { type: "text", text: "Rain." }];
    const [user] = MESSAGES.body.messages;
    await post(url + MESSAGES.path, {
      ...MESSAGES.body,
      tools,
      messages: [user, { role: "assistant", content }, user],
    });
    expect(model.requests[0].body).toMatchObject({ tools, messages: [user, { content: content.slice(2) }, user] });
    expect(warningsIn(events)[0]).toBe("Left out of the history: server_tool_use, web_search_tool_result.");
  });

  test("leaves only its text in a reply", async () => {
    const output = [
      { type: "web_search_call", id: "ws_1", status: "completed", action: { type: "search", query: "rain" } },
      { type: "message", id: "msg_1", role: "assistant", content: [{ type: "output_text", text: "Rain." }] },
    ];
    const fetch = async () => Response.json({ status: "completed", output });
    const { url } = await serve(
      { model: { id: "openai:gpt-5.5", apiKey: "k", baseUrl: "http://127.0.0.1:1", fetch } },
      allowed,
    );
    const response = await new OpenAI({ baseURL: `${url}/v1`, apiKey: "unused" }).responses.create(searching);
    expect(response.output).toMatchObject([{ type: "message", content: [{ text: "Rain." }] }]);
  });
});
