import { EMBEDDED, HOSTED } from "../../src/cli/starter.ts";
import { variable } from "../../src/models/http/environment.ts";
import { type Model, ModelError } from "../../src/models/model.ts";
import { resolveModel } from "../../src/models/resolve.ts";
import { obtainSmolLM, SMOLLM, Unobtainable } from "../models/smollm.ts";

export type Choice = { model: Model; description: string };

/** A live model, if there is any. `passOver` is told why each better one could not be had. */
export async function chooseModel(passOver: (why: string) => void): Promise<Choice | undefined> {
  const named = variable("BYLAW_MODEL");
  if (named) return { model: resolveModel(named, ["BYLAW_MODEL"]), description: `${named}, from BYLAW_MODEL` };
  for (const [key, id] of Object.entries(HOSTED)) {
    if (variable(key)) return { model: resolveModel(id, []), description: `${id}, because ${key} is set` };
  }
  passOver("No provider's key is set, so an embedded model will be used.");
  const embedded = [
    { name: EMBEDDED, source: async () => EMBEDDED },
    { name: SMOLLM, source: obtainSmolLM },
  ];
  for (const { name, source } of embedded) {
    try {
      return { model: await load(await source()), description: `${name}, running in this process` };
    } catch (error) {
      if (!(error instanceof ModelError || error instanceof Unobtainable)) throw error;
      passOver(error.message);
    }
  }
  return undefined;
}

/** Asks for one token, which proves that the model can be fetched and runs on this machine. */
async function load(source: string): Promise<Model> {
  const model = resolveModel(`local:${source}`, []);
  const messages = [{ role: "user", text: "Hello" }] as const;
  const request = { instructions: "", messages, tools: [], toolChoice: "auto", settings: { maxTokens: 1 } } as const;
  await model.generate({ ...request, signal: new AbortController().signal }, () => {});
  return model;
}
