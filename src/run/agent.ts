// `agent()`: it checks what callers pass, and exposes only the promised part of a runner.
import { BylawError, describeFault, type Fault } from "../base/errors.ts";
import { isGatewayRunId } from "../base/hash.ts";
import type { Json } from "../base/json.ts";
import * as shape from "../base/shape.ts";
import type { RunStarted } from "../log/events.ts";
import type { Infer, Schema, Tool } from "../tools/tool.ts";
import { SUB_AGENT } from "../tools/toolbox.ts";
import { compileAgent, requireModel } from "./compiled.ts";
import { decisionShape } from "./decisions.ts";
import { principlesShape } from "./definition.ts";
import type { Agent, AgentOptions, ResumeOptions, RunOptions, Tools } from "./options.ts";
import { Runner } from "./runner.ts";
import { RunStream } from "./stream.ts";
import type { SubAgentTool } from "./sub-agent.ts";

/** Throws a `DefinitionError` that lists every fault in the options. Keys and base URLs are read now. */
export function agent<T extends Tools = Tools, Output extends Schema | undefined = undefined>(
  options: AgentOptions<T, Output>,
): Agent<Infer<Output, Json>> {
  return createAgent(options as AgentOptions) as Agent<Infer<Output, Json>>;
}

const runners = new WeakMap<object, Runner>();

export function runnerOf(agent: object): Runner {
  const runner = runners.get(agent);
  if (!runner) throw new BylawError("invalid_argument", "Expected an agent, as made by agent() or loadAgent().");
  return runner;
}

/** Runs log `source`, so that `bylaw resume` needs only their id. */
export function createAgent(options: AgentOptions, source?: RunStarted["source"], { needsModel = true } = {}): Agent {
  const runner = new Runner(compileAgent(options, source, { needsModel }));
  const face: Agent = {
    async run(input, given = {}) {
      return runner.start(input, checkRun(runner, input, given));
    },
    stream(input, given = {}) {
      checkRun(runner, input, given);
      return new RunStream((drive) => runner.start(input, { ...given, ...drive }), given.signal);
    },
    async resume(id, given = {}) {
      checkResumable(runner, id, given);
      return runner.resume(id, given);
    },
    resumeStream(id, given = {}) {
      checkResumable(runner, id, given);
      return new RunStream((drive) => runner.resume(id, { ...given, ...drive }), given.signal);
    },
    async cancel(id) {
      refuse(shape.text(id, ["run"]));
      return runner.cancel(id);
    },
    asTool: (given) => asTool(runner, given),
    close: () => runner.close(),
  };
  runners.set(face, runner);
  return face;
}

/** A gateway run is only decided here, and its client makes its calls. So it needs no tool to have code. */
function checkResumable(runner: Runner, id: string, options: unknown): void {
  checkResume(id, options);
  if (!isGatewayRunId(id)) checkRunnable(runner);
}

const signalShape = shape.kind("an AbortSignal", (value) => value instanceof AbortSignal);

const attachmentShape = shape.fields(
  {
    mediaType: shape.oneOf("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"),
    data: shape.kind("base64 text", (value) => typeof value === "string" && !/[^A-Za-z0-9+/=]/.test(value)),
    name: shape.text,
  },
  ["mediaType", "data"],
);

const threadShape = shape.kind(
  "a name of 1 to 500 characters",
  (value) => typeof value === "string" && /^.{1,500}$/s.test(value),
);

const runShape = shape.fields({
  thread: threadShape,
  context: shape.json,
  owner: shape.kind("a name", (value) => typeof value === "string" && value.trim() !== ""),
  principles: principlesShape,
  attachments: shape.listOf(attachmentShape),
  signal: signalShape,
});

const resumeShape = shape.fields({ decisions: shape.recordOf(decisionShape), strict: shape.flag, signal: signalShape });

/** Throws `invalid_argument`, or gives the options back. */
export function checkRun(runner: Runner, input: unknown, options: unknown): RunOptions {
  refuse([...shape.text(input, ["input"]), ...runShape(options, [])]);
  checkNameToStore(runner, (options as RunOptions).thread);
  requireModel(runner.agent);
  checkRunnable(runner);
  return options as RunOptions;
}

/** Throws `invalid_argument`. */
export function checkThreadName(name: string): void {
  refuse(threadShape(name, ["thread"]));
}

/** Throws `invalid_argument`. A thread is found by its name, so that cannot be redacted. */
export function checkNameToStore({ agent }: Runner, thread: string | undefined): void {
  if (thread === undefined || !agent.policy.redactor?.hasCardOrIban(thread)) return;
  refuse([{ path: ["thread"], message: "holds a card number or an IBAN, and names are stored as they are." }]);
}

function checkRunnable({ agent }: Runner): void {
  const name = [...agent.policy.tools.values()].find(({ kind }) => kind === "external")?.name;
  if (name === undefined) return;
  const message = `The tool ${name} has no "run" function. A tool with only a schema serves check, audit and the gateway.`;
  throw new BylawError("invalid_definition", message);
}

/** Throws `invalid_argument`, or gives the options back. */
export function checkResume(id: unknown, options: unknown): ResumeOptions {
  refuse([...shape.text(id, ["run"]), ...resumeShape(options, [])]);
  return options as ResumeOptions;
}

function refuse(faults: readonly Fault[]): void {
  if (faults.length > 0) throw new BylawError("invalid_argument", faults.map(describeFault).join("\n"));
}

function asTool(runner: Runner, options: Parameters<Agent["asTool"]>[0]): Tool<{ input: string }> {
  refuse(shape.fields({ description: shape.text, readOnly: shape.flag }, ["description"])(options, []));
  checkRunnable(runner);
  const task = { type: "string", description: "The whole task. The agent sees nothing else of this conversation." };
  const tool: Tool<{ input: string }> & SubAgentTool = {
    ...options,
    input: { type: "object", properties: { input: task }, required: ["input"], additionalProperties: false },
    run(): never {
      throw new Error("An agent's tool runs only as a tool of another agent.");
    },
    close: () => runner.close(),
    [SUB_AGENT]: {
      identity: runner.agent.identity,
      policy: runner.agent.policy,
      models: [...runner.agent.models.map(({ model }) => model), ...runner.agent.reviewers],
      prices: runner.agent.prices,
      hasNotify: runner.sender !== undefined,
      run: (delegation) => runner.delegate(delegation),
    },
  };
  return tool;
}
