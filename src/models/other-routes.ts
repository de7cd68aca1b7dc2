// What hosted APIs offer besides replies: token counts and embeddings.
import type { JsonObject } from "../base/json.ts";
import { badReply } from "./http/classify.ts";
import type { Dialect } from "./http/dialect.ts";
import type { Post } from "./http/model.ts";
import type { Model } from "./model.ts";

/** A route that counts a request's tokens. It refuses fields other than `fields`, such as `stream`. */
export type CountRoute = { suffix: string; fields: readonly string[] };

export const COUNT_MESSAGES: CountRoute = {
  suffix: "/count_tokens",
  fields: ["model", "system", "messages", "tools", "tool_choice", "thinking", "output_config"],
};

export const COUNT_RESPONSES: CountRoute = {
  suffix: "/input_tokens",
  fields: ["model", "instructions", "input", "tools", "tool_choice", "reasoning", "text"],
};

/** `replies` is the URL that the model's replies come from. */
export function tokenCounter(post: Post, replies: URL, route: CountRoute, dialect: Dialect): Model["countTokens"] {
  const url = withPath(replies, replies.pathname + route.suffix);
  return async (request) => {
    const body: JsonObject = JSON.parse(dialect.encode(request, () => {}).body);
    const counted = Object.fromEntries(Object.entries(body).filter(([key]) => route.fields.includes(key)));
    const { input_tokens: tokens } = await post(url, counted, request);
    if (typeof tokens !== "number") throw badReply("The reply has no input_tokens.");
    return tokens;
  };
}

/** `name` is the model that is asked, unless the body names another. */
export function embedder(post: Post, replies: URL, name: string): NonNullable<Model["embed"]> {
  const url = withPath(replies, replies.pathname.replace(/(chat\/completions|responses)$/, "embeddings"));
  return async (body, signal) => {
    const reply = await post(url, { model: name, ...body }, { signal });
    if (!Array.isArray(reply.data)) throw badReply("The reply has no list of embeddings.");
    return reply;
  };
}

function withPath(url: URL, pathname: string): URL {
  return Object.assign(new URL(url), { pathname });
}
