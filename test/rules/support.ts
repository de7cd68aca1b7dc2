import {
  type AgentOptions,
  agent,
  type Breach,
  DefinitionError,
  type Json,
  type RunOptions,
  type Scope,
  type Tool,
} from "bylaw";
import { type Step, scripted } from "bylaw/testing";

type Options = Omit<AgentOptions, "model">;

/** Takes any arguments, fails if they say `fail`, and returns their `give`. */
export const echo: Tool<{ give?: Json; fail?: boolean }> = {
  description: "Echoes",
  input: { type: "object" },
  run({ give, fail }) {
    if (fail) throw new Error("It failed.");
    return give;
  },
};

export const TOOLS = { get: { ...echo, readOnly: true }, put: echo, act: echo };

export type Proposed = [tool: string, args?: Json];

export function calls(...proposed: Proposed[]): Step {
  return { calls: proposed.map(([tool, args]) => ({ tool, args })) };
}

/** An agent over `TOOLS` whose model follows `script`, with the breaches that its runs have logged. */
export function play(options: Options, script: readonly Step[]) {
  const model = scripted(script);
  const denials: Breach[] = [];
  const warnings: Breach[] = [];
  const subject = agent({
    model,
    tools: TOOLS,
    ...options,
    onEvent(event) {
      if (event.type === "call.ended" && event.breach) denials.push(event.breach);
      if (event.type === "warning" && event.breach) warnings.push(event.breach);
    },
  });
  return { agent: subject, model, denials, warnings };
}

export type Situation = Pick<Options, "let"> & RunOptions & { args?: Json; before?: Proposed[]; input?: string };
type Condition = string | ((scope: Scope) => boolean);

/** The denial, if any, of a call of `act` under this one rule. */
export async function denialOf(require: Condition, situation: Situation = {}): Promise<Breach | undefined> {
  const { args, before = [], input = "Go.", let: names, ...options } = situation;
  const rules = [{ id: "rule", on: "act", require, message: "No." }];
  const { agent, denials } = play({ rules, let: names }, [calls(...before, ["act", args]), "Done."]);
  const { status } = await agent.run(input, options);
  if (status !== "done") throw new Error(`The run ended ${status}.`);
  return denials[0];
}

/** What a condition comes to: true, false or "error". */
export async function truthOf(require: Condition, situation?: Situation): Promise<boolean | "error"> {
  const denial = await denialOf(require, situation);
  return denial?.error === undefined ? !denial : "error";
}

export function faultsOf(options: object): DefinitionError["faults"] {
  try {
    agent({ model: scripted([]), ...options });
    return [];
  } catch (error) {
    if (error instanceof DefinitionError) return error.faults;
    throw error;
  }
}
