// The table of hosted providers that take an API key in a header.
import { DefinitionError } from "../base/errors.ts";
import { anthropicDialect } from "./anthropic/index.ts";
import { chatDialect } from "./chat/index.ts";
import type { Dialect } from "./http/dialect.ts";
import { baseUrlFrom, fixedAuth, keyFrom, routeUrl } from "./http/environment.ts";
import { type Api, httpModel } from "./http/model.ts";
import { type HttpOptions, httpOptions } from "./http/options.ts";
import { COUNT_MESSAGES, COUNT_RESPONSES, type CountRoute, embedder, tokenCounter } from "./other-routes.ts";
import * as known from "./profiles.ts";
import type { Provider } from "./provider.ts";
import { responsesDialect } from "./responses/index.ts";
import { COMPATIBLE, overridden, type Profile, profileShape } from "./wire/profile.ts";

export type HostedOptions = HttpOptions & {
  /** Overrides what is known of the server and its model. */
  profile?: Partial<Profile>;
};

type Protocol = {
  route: string;
  dialect(model: string, profile: Profile): Dialect;
  headers(key: string | undefined): Record<string, string>;
  count?: CountRoute;
};

const bearer: Protocol["headers"] = (key): Record<string, string> => (key ? { authorization: `Bearer ${key}` } : {});

const CHAT: Protocol = { route: "/chat/completions", dialect: chatDialect, headers: bearer };
const RESPONSES: Protocol = { route: "/responses", dialect: responsesDialect, headers: bearer, count: COUNT_RESPONSES };
const MESSAGES: Protocol = {
  route: "/v1/messages",
  dialect: anthropicDialect,
  headers: (key) => ({ "anthropic-version": "2023-06-01", ...(key && { "x-api-key": key }) }),
  count: COUNT_MESSAGES,
};

type Vendor = {
  protocol: Protocol;
  /** The prefix of its environment variables, such as `OPENAI`. */
  env: string;
  baseUrl: string;
  rows: known.Rows;
  /** When no key is needed: always, or only on a server other than the vendor's. */
  keyless?: "anywhere" | "elsewhere";
  /** Used in place of `rows` for another vendor's model on another server. */
  foreignRows?: known.Rows;
  /** Whether it has OpenAI's Embeddings API. */
  embeds?: boolean;
};

const OPENAI = { env: "OPENAI", baseUrl: "https://api.openai.com/v1", embeds: true };

export const hosted = {
  openai: provider({
    ...OPENAI,
    protocol: RESPONSES,
    rows: known.RESPONSES,
    foreignRows: known.UNKNOWN_RESPONSES_SERVER,
  }),
  "openai-chat": provider({
    ...OPENAI,
    protocol: CHAT,
    rows: known.OPENAI,
    keyless: "elsewhere",
    foreignRows: known.UNKNOWN_SERVER,
  }),
  anthropic: provider({
    protocol: MESSAGES,
    env: "ANTHROPIC",
    baseUrl: "https://api.anthropic.com",
    rows: known.ANTHROPIC,
  }),
  ollama: provider({
    protocol: { ...CHAT, route: "/v1/chat/completions" },
    env: "OLLAMA",
    baseUrl: "http://127.0.0.1:11434",
    rows: known.OLLAMA,
    keyless: "anywhere",
    embeds: true,
  }),
  gemini: provider({
    ...chat("GEMINI", "https://generativelanguage.googleapis.com/v1beta/openai", known.GEMINI),
    embeds: true,
  }),
  deepseek: provider(chat("DEEPSEEK", "https://api.deepseek.com", known.DEEPSEEK)),
  mistral: provider({ ...chat("MISTRAL", "https://api.mistral.ai/v1", known.MISTRAL), embeds: true }),
  groq: provider(chat("GROQ", "https://api.groq.com/openai/v1", known.GROQ)),
  openrouter: provider({ ...chat("OPENROUTER", "https://openrouter.ai/api/v1", known.OPENROUTER), embeds: true }),
};

function chat(env: string, baseUrl: string, rows: known.Rows): Vendor {
  return { protocol: CHAT, env, baseUrl, rows };
}

function provider(vendor: Vendor): Provider<HostedOptions> {
  const { protocol, keyless, foreignRows } = vendor;
  const keyName = `${vendor.env}_API_KEY`;
  return {
    options: { ...httpOptions, profile: profileShape },
    create(name, options, path) {
      const url = routeUrl(
        options.baseUrl ?? baseUrlFrom(`${vendor.env}_BASE_URL`, path) ?? vendor.baseUrl,
        protocol.route,
      );
      const isElsewhere = url.origin !== new URL(vendor.baseUrl).origin;
      const key = options.apiKey?.trim() || keyFrom(keyName, path);
      const hasOwnAuth = Object.keys(options.headers ?? {}).some((header) => /^authorization$|api-key$/i.test(header));
      if (!key && !hasOwnAuth && keyless !== "anywhere" && !(keyless && isElsewhere)) {
        throw new DefinitionError([{ path, message: `${options.id} needs a key. Set ${keyName}, or give apiKey.` }]);
      }
      const rows = foreignRows && isElsewhere && !known.OPENAI_MODEL.test(name) ? foreignRows : vendor.rows;
      const { contextWindow, ...traits } = known.traitsOf(rows, name);
      const profile = overridden({ ...COMPATIBLE, ...traits }, options.profile);
      const dialect = protocol.dialect(name, profile);
      const auth = fixedAuth(protocol.headers(key), key);
      const hints = { auth: `Check ${options.apiKey ? "the apiKey option" : keyName}.` };
      const otherRoutes: Api["otherRoutes"] = (post) => ({
        ...(protocol.count && { countTokens: tokenCounter(post, url, protocol.count, dialect) }),
        ...(vendor.embeds && { embed: embedder(post, url, name) }),
      });
      const api = { id: options.id, url, dialect, auth, contextWindow, hints, otherRoutes };
      return httpModel({ ...api, acceptsUnsignedCalls: profile.unsignedCalls }, options);
    },
  };
}
