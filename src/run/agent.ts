// The public face of a runtime: it checks what callers pass, and offers only what is promised.
import { BylawError, describeFault, type Fault } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import * as shape from "../base/shape.ts";
import type { Infer, Schema, Tool } from "../tools/tool.ts";
import { decisionShape } from "./decisions.ts";
import { define, principlesShape } from "./definition.ts";
import { DELEGATE, type Delegation } from "./delegate.ts";
import type { Agent, AgentOptions, ResumeOptions, RunOptions, Tools } from "./options.ts";
import { attachRuntime, Runtime } from "./runtime.ts";
import { RunStream } from "./stream.ts";

/** Throws a `DefinitionError` that lists every fault in the options. Keys and base URLs are read now. */
export function agent<T extends Tools = Tools, Output extends Schema | undefined = undefined>(
  options: AgentOptions<T, Output>,
): Agent<Infer<Output, Json>> {
  const runtime = new Runtime(define(options));
  const face: Agent = {
    async run(input, given = {}) {
      return runtime.start(input, checkRun(runtime, input, given));
    },
    stream(input, given = {}) {
      checkRun(runtime, input, given);
      return new RunStream((drive) => runtime.start(input, { ...given, ...drive }), given.signal);
    },
    async resume(id, given = {}) {
      checkRunnable(runtime);
      return runtime.resume(id, checkResume(id, given));
    },
    resumeStream(id, given = {}) {
      checkRunnable(runtime);
      checkResume(id, given);
      return new RunStream((drive) => runtime.resume(id, { ...given, ...drive }), given.signal);
    },
    async cancel(id) {
      refuse(shape.text(id, ["run"]));
      return runtime.cancel(id);
    },
    asTool: (given) => asTool(runtime, given),
    close: () => runtime.close(),
  };
  attachRuntime(face, runtime);
  return face as Agent<Infer<Output, Json>>;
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

const runShape = shape.fields({
  thread: shape.kind(
    "a name of 1 to 500 characters",
    (value) => typeof value === "string" && /^.{1,500}$/s.test(value),
  ),
  context: shape.json,
  principles: principlesShape,
  attachments: shape.listOf(attachmentShape),
  signal: signalShape,
});

const resumeShape = shape.fields({ decisions: shape.recordOf(decisionShape), signal: signalShape });

/** Throws `invalid_argument`, or gives the options back. */
export function checkRun(runtime: Runtime, input: unknown, options: unknown): RunOptions {
  refuse([...shape.text(input, ["input"]), ...runShape(options, [])]);
  checkRunnable(runtime);
  return options as RunOptions;
}

function checkRunnable(runtime: Runtime): void {
  for (const { name, definition } of runtime.definition.tools.values()) {
    if (definition.run) continue;
    const message = `The tool ${name} has no "run" function. A tool with only a schema serves check, audit and the gateway.`;
    throw new BylawError("invalid_definition", message);
  }
}

/** Throws `invalid_argument`, or gives the options back. */
export function checkResume(id: unknown, options: unknown): ResumeOptions {
  refuse([...shape.text(id, ["run"]), ...resumeShape(options, [])]);
  return options as ResumeOptions;
}

function refuse(faults: readonly Fault[]): void {
  if (faults.length > 0) throw new BylawError("invalid_argument", faults.map(describeFault).join("\n"));
}

function asTool(runtime: Runtime, options: Parameters<Agent["asTool"]>[0]): Tool<{ input: string }> {
  refuse(shape.fields({ description: shape.text, readOnly: shape.flag }, ["description"])(options, []));
  checkRunnable(runtime);
  const task = { type: "string", description: "The whole task. The agent sees nothing else of this conversation." };
  const tool = {
    ...options,
    input: { type: "object", properties: { input: task }, required: ["input"], additionalProperties: false },
    run(): never {
      throw new Error("An agent's tool runs only as a tool of another agent.");
    },
    close: () => runtime.close(),
    [DELEGATE]: (delegation: Delegation) => runtime.delegate(delegation),
  };
  return tool;
}
