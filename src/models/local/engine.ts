// A loaded model and its context, which caches the tokens that it has processed.
import { randomInt } from "node:crypto";
import { availableParallelism } from "node:os";
import type { Llama, LlamaContextSequence, LlamaGrammarEvaluationState, LlamaModel, Token } from "node-llama-cpp";
import { messageOf } from "../../base/errors.ts";
import { type Delta, ModelError, type ModelRequest, type Reply, type Settings, type Tokens } from "../model.ts";
import { replyGrammar } from "./grammar.ts";
import { loadLibrary } from "./library.ts";
import { ChatFormat, type Prompt } from "./prompt.ts";
import { ReplyReader } from "./reader.ts";

export type EngineOptions = { path: string; contextWindow: number; threads?: number };

type Library = Awaited<ReturnType<typeof loadLibrary>>;

/** The prompt is read in batches of this many tokens, and an abort is noticed between them. */
const BATCH = 128;
/** The library silently drops the start of a context that comes this close to full. */
const MARGIN = 2;
const DEFAULT_MAX_TOKENS = 4096;
/** The most tokens that one character can be split over. */
const MAX_TOKENS_PER_CHARACTER = 4;

let runtime: Promise<Llama> | undefined;

/** llama.cpp itself, from the prebuilt binaries that came with the library. It is never fetched or compiled. */
async function startRuntime({ getLlama, LlamaLogLevel }: Library): Promise<Llama> {
  const quiet = { logLevel: LlamaLogLevel.disabled, progressLogs: false };
  return getLlama({ ...quiet, build: "never", skipDownload: true, maxThreads: 0 }).catch((error) => {
    const hint = "Reinstall it with its optional dependencies, or build it: npx --no node-llama-cpp source download";
    throw new ModelError("unavailable", `node-llama-cpp cannot run on this machine (${messageOf(error)}). ${hint}`);
  });
}

export async function loadEngine({ path, contextWindow, threads }: EngineOptions): Promise<Engine> {
  const library = await loadLibrary();
  runtime ??= startRuntime(library);
  const llama = await runtime;
  let model: LlamaModel | undefined;
  try {
    model = await llama.loadModel({ modelPath: path });
    const contextSize = Math.min(contextWindow, model.trainContextSize);
    // The library's default is at least four threads, which is very slow on fewer cores.
    const cores = Math.min(llama.cpuMathCores, availableParallelism());
    const context = await model.createContext({ contextSize, threads: threads ?? cores });
    return new Engine(library, context.getSequence(), contextSize);
  } catch (error) {
    await model?.dispose();
    const hint = "It must be a whole GGUF file of a chat model that fits in memory.";
    throw new ModelError("unavailable", `Could not load ${path}: ${messageOf(error).replace(/\.$/, "")}. ${hint}`);
  }
}

/** Generates one reply at a time. */
export class Engine {
  readonly contextWindow: number;
  readonly #library: Library;
  readonly #sequence: LlamaContextSequence;
  readonly #model: LlamaModel;
  readonly #format: ChatFormat;

  constructor(library: Library, sequence: LlamaContextSequence, contextWindow: number) {
    const { fileInfo, tokens } = sequence.model;
    const template = fileInfo.metadata.tokenizer.chat_template;
    if (!template) throw new Error("it has no chat template");
    this.contextWindow = contextWindow;
    this.#library = library;
    this.#sequence = sequence;
    this.#model = sequence.model;
    this.#format = new ChatFormat(template, { bos_token: tokens.bosString ?? "", eos_token: tokens.eosString ?? "" });
  }

  async generate(request: ModelRequest, on: (delta: Delta) => void): Promise<Reply> {
    const { settings, signal } = request;
    const prompt = this.#format.prompt(request, on);
    const tokens = this.#tokenize(prompt);
    const room = this.contextWindow - MARGIN - tokens.length;
    if (room < 1) throw this.#overflow(`The request has ${tokens.length} tokens`);
    const grammarEvaluationState = await this.#compile(replyGrammar(request, prompt.thinking));
    const usage: Tokens = { input: tokens.length, output: 0, cached: await this.#read(tokens.slice(0, -1), signal) };
    const reader = new ReplyReader(request, prompt.thinking, on);
    const write = this.#decoder((text) => reader.push(text));
    const options = { ...sampling(settings), grammarEvaluationState, yieldEogToken: true };
    for await (const token of this.#sequence.evaluate(tokens.slice(-1), options)) {
      signal.throwIfAborted();
      usage.output++;
      const isEnd = this.#model.isEogToken(token);
      if (!isEnd) write(token);
      if (isEnd || reader.isOver) return { parts: reader.end(), stop: "end", usage };
      if (usage.output >= (settings.maxTokens ?? DEFAULT_MAX_TOKENS)) break;
      if (usage.output < room) continue;
      throw Object.assign(this.#overflow(`The request and its reply passed ${usage.input + room} tokens`), { usage });
    }
    return { parts: reader.end(), stop: "length", usage };
  }

  close(): Promise<void> {
    return this.#model.dispose();
  }

  #tokenize({ pieces }: Prompt): Token[] {
    const { LlamaText, SpecialTokensText } = this.#library;
    const text = pieces.map((piece) => ("text" in piece ? piece.text : new SpecialTokensText(piece.markup)));
    const tokens = LlamaText(text).tokenize(this.#model.tokenizer);
    const { bos, shouldPrependBosToken } = this.#model.tokens;
    return shouldPrependBosToken && bos !== null && tokens[0] !== bos ? [bos, ...tokens] : tokens;
  }

  async #compile(gbnf: string | undefined): Promise<LlamaGrammarEvaluationState | undefined> {
    if (gbnf === undefined) return undefined;
    const grammar = await this.#model.llama.createGrammar({ grammar: gbnf });
    return new this.#library.LlamaGrammarEvaluationState({ model: this.#model, grammar });
  }

  /** Makes the context hold exactly `tokens`, and returns how many of them were already cached. */
  async #read(tokens: Token[], signal: AbortSignal): Promise<number> {
    await this.#sequence.adaptStateToTokens(tokens, false);
    const cached = this.#sequence.nextTokenIndex;
    for (let at = cached; at < tokens.length; at += BATCH) {
      signal.throwIfAborted();
      await this.#sequence.evaluateWithoutGeneratingNewTokens(tokens.slice(at, at + BATCH));
    }
    return cached;
  }

  /** Turns tokens into the text that the grammar saw, holding back any that end within a character. */
  #decoder(onText: (text: string) => void): (token: Token) => void {
    const said: Token[] = [];
    const held: Token[] = [];
    return (token) => {
      held.push(token);
      const text = this.#model.detokenize(held, true, said);
      if (text.endsWith("\ufffd") && !text.endsWith("\ufffd".repeat(MAX_TOKENS_PER_CHARACTER))) return;
      said.push(...held.splice(0));
      onText(text);
    };
  }

  #overflow(what: string): ModelError {
    const hint = "Send less, or raise the model's contextWindow if it was trained for more.";
    return new ModelError("context_overflow", `${what}, and the context holds ${this.contextWindow}. ${hint}`);
  }
}

/** The defaults are those that Qwen advises: small models loop when they always take the likeliest token. */
function sampling({ temperature = 0.6, extra = {} }: Settings): Record<string, number> {
  const number = (value: unknown, otherwise: number): number => (typeof value === "number" ? value : otherwise);
  return {
    temperature,
    topK: number(extra.top_k, 20),
    topP: number(extra.top_p, 0.95),
    minP: number(extra.min_p, 0),
    seed: number(extra.seed, randomInt(2 ** 31)),
  };
}
