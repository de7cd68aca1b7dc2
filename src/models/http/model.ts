// A model behind an HTTP API.
import { type Model, ModelError, type ModelRequest, type Reply, type Tokens } from "../model.ts";
import { Attempt } from "./attempt.ts";
import { classify, sanitise } from "./classify.ts";
import type { Auth, Credentials, Dialect, Emit, Encoded, HttpRequest } from "./dialect.ts";
import type { HttpOptions } from "./options.ts";
import { relaxing } from "./relax.ts";
import { retrying } from "./retry.ts";
import { fetchTransport, nodeTransport } from "./transport.ts";

export type Api = {
  /** `provider:id`. */
  id: string;
  url: URL;
  dialect: Dialect;
  auth: Auth;
  contextWindow?: number;
  acceptsUnsignedCalls?: boolean;
  /** A sentence added to errors with that code, which says how to fix them. */
  hints?: Partial<Record<ModelError["code"], string>>;
};

export function httpModel(api: Api, options: HttpOptions): Model {
  const transport = options.fetch ? fetchTransport(options.fetch) : nodeTransport;
  const ownHeaders = Object.entries(options.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value.trim()]);
  const headers: Record<string, string> = Object.fromEntries(ownHeaders);

  const sendRelaxing = relaxing<Dialect, Encoded>({
    id: api.id,
    features: api.dialect,
    relax: (dialect, refusal) => dialect.relax?.(refusal),
    isSame: (a, b) => a.body === b.body,
  });

  function generate(request: ModelRequest, on: Emit): Promise<Reply> {
    const encode = (dialect: Dialect): Encoded => dialect.encode(request, on);
    return sendRelaxing({ encode, send: (encoded) => send(encoded, request, on) }, on);
  }

  function send(encoded: Encoded, request: ModelRequest, on: Emit): Promise<Reply> {
    const plain: HttpRequest = { method: "POST", url: api.url, headers: BASE_HEADERS, body: encoded.body };
    let credentials: Credentials | undefined;
    const once = async (): Promise<Reply> => {
      const attempt = new Attempt(transport, request, options);
      const decoder = encoded.decoder(on);
      credentials = undefined;
      try {
        credentials = await api.auth.authorise(plain, attempt.fetchText, attempt.signal);
        const url = credentials.url ?? api.url;
        const signed = { ...plain, url, headers: { ...BASE_HEADERS, ...credentials.headers, ...headers } };
        return await attempt.reply(signed, decoder, api.dialect.classify ?? classify);
      } catch (error) {
        throw error instanceof ModelError ? userFacing(error, credentials, decoder.usage()) : error;
      } finally {
        attempt.close();
      }
    };
    const refresh = (failure: ModelError): boolean => Boolean(credentials && api.auth.refresh?.(credentials, failure));
    return retrying(once, { retries: options.retries, signal: request.signal, on, refresh });
  }

  /** The error that users see: it adds the model's id and a hint, and removes secrets. */
  function userFacing(error: ModelError, credentials: Credentials | undefined, usage: Tokens): ModelError {
    const secrets = [...(credentials?.secrets ?? []), ...secretsIn(api.url, headers)];
    const seconds = Math.ceil((error.retryAfterMs ?? 0) / 1000);
    const wait = seconds > 0 && `The server asks for a wait of ${seconds} s.`;
    const message = [`${api.id}: ${sanitise(error.message, secrets)}`, wait, api.hints?.[error.code]];
    const shown = new ModelError(error.code, message.filter(Boolean).join(" "), error);
    if (usage.input + usage.output > 0) shown.usage = usage;
    return shown;
  }

  return {
    id: api.id,
    endpoint: api.url.origin + api.url.pathname,
    contextWindow: options.contextWindow ?? api.contextWindow,
    acceptsUnsignedCalls: api.acceptsUnsignedCalls,
    generate,
  };
}

const BASE_HEADERS = { "content-type": "application/json", "user-agent": "bylaw" };

function secretsIn(url: URL, headers: Record<string, string>): string[] {
  const sensitive = [...Object.entries(headers), ...url.searchParams].filter(([name]) =>
    /auth|key|token|secret|cookie|sig/i.test(name),
  );
  return [url.password, ...sensitive.map(([, value]) => value.replace(/^(Bearer|Basic) /i, ""))];
}
