import { variable } from "../../src/models/http/environment.ts";
import { type Model, ModelError } from "../../src/models/model.ts";
import { resolveModel } from "../../src/models/resolve.ts";
import { obtainSmolLM, SMOLLM, Unobtainable } from "../models/smollm.ts";

export type Choice = { model: Model; description: string };

/** The smallest Qwen3: trained to call tools, in many languages, under Apache 2.0, and 640 MB. */
const EMBEDDED = "hf:Qwen/Qwen3-0.6B-GGUF/Qwen3-0.6B-Q8_0.gguf";

/** The first of these keys that is set picks its model. */
const HOSTED = {
  ANTHROPIC_API_KEY: "anthropic:claude-sonnet-5-5",
  OPENAI_API_KEY: "openai:gpt-5.5",
  QIANFAN_BEARER_TOKEN: "qianfan:ernie-4.5-turbo-128k",
  QIANFAN_API_KEY: "qianfan:ernie-4.5-turbo-128k",
  QIANFAN_ACCESS_KEY: "qianfan-v1:ERNIE-3.5-8K",
  QIANFAN_AK: "qianfan-v1:ERNIE-3.5-8K",
  GEMINI_API_KEY: "gemini:gemini-flash-latest",
  DEEPSEEK_API_KEY: "deepseek:deepseek-v4-flash",
  MISTRAL_API_KEY: "mistral:mistral-small-latest",
  GROQ_API_KEY: "groq:openai/gpt-oss-20b",
  OPENROUTER_API_KEY: "openrouter:openrouter/auto",
};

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
