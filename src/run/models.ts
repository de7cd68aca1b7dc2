// An agent's models. One that a user wrote is held to the port's contract, which the loop relies on.
import { onAbort } from "../base/abort.ts";
import { describeFault, type Path } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { amount, listOf, oneOf, type Shape, text, withFields } from "../base/shape.ts";
import { type Model, ModelError, type Reply } from "../models/model.ts";
import { type ModelChoice, resolveModel } from "../models/resolve.ts";

export function resolveModels(choices: ModelChoice | readonly ModelChoice[], option: string): Model[] {
  const resolve = (choice: ModelChoice, path: Path): Model => {
    const model = resolveModel(choice, path);
    return model === choice ? supervise(model) : model;
  };
  if (!Array.isArray(choices)) return [resolve(choices as ModelChoice, [option])];
  return choices.map((choice, i) => resolve(choice, [option, i]));
}

/** How long an aborted request may take to say what it used. */
const GRACE_MS = 250;

const prose = withFields({ type: oneOf("text", "reasoning", "call"), text });
const call = withFields({ name: text, arguments: text });
const part: Shape = (value, path) => (isObject(value) && value.type === "call" ? call : prose)(value, path);
const replyShape = withFields({
  parts: listOf(part),
  stop: oneOf("end", "length", "filtered", "refusal"),
  usage: withFields({ input: amount, output: amount, cached: amount }),
});

/** One for each model, so that a model that also reviews is closed once. */
const supervised = new WeakMap<Model, Model>();

/** Wraps a model so that a request ends soon after an abort, late deltas are ignored, and a malformed reply fails. */
function supervise(model: Model): Model {
  const known = supervised.get(model) ?? {
    id: model.id,
    endpoint: model.endpoint,
    acceptsUnsignedCalls: model.acceptsUnsignedCalls,
    enforcesToolChoice: model.enforcesToolChoice,
    get contextWindow() {
      return model.contextWindow;
    },
    generate: (request, on) => generate(model, request, on),
    countTokens: model.countTokens?.bind(model),
    embed: model.embed?.bind(model),
    close: async () => model.close?.(),
  };
  supervised.set(model, known);
  return known;
}

async function generate(model: Model, ...[request, on]: Parameters<Model["generate"]>): Promise<Reply> {
  let ended = false;
  let timer: NodeJS.Timeout | undefined;
  let unlink = (): void => {};
  const abandoned = new Promise<never>((_, reject) => {
    unlink = onAbort(request.signal, () => {
      timer = setTimeout(reject, GRACE_MS, request.signal.reason);
    });
  });
  try {
    const reply = await Promise.race([model.generate(request, (delta) => ended || on(delta)), abandoned]);
    const [fault] = replyShape(reply, ["reply"]);
    if (fault) throw new ModelError("bad_reply", `${model.id} gave a malformed reply. ${describeFault(fault)}`);
    return reply;
  } finally {
    ended = true;
    unlink();
    clearTimeout(timer);
  }
}
