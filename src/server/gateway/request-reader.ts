// Turns a request's body into what the agent will answer, and says what it has left out.
import { fingerprint } from "../../base/hash.ts";
import type { Json } from "../../base/json.ts";
import { nameList } from "../../base/text.ts";
import type { Warning } from "../../log/events.ts";
import type { ClientRequest, ServerCodec } from "../../models/server/codec.ts";
import { responsesServer } from "../../models/server/responses/index.ts";
import type { Identity } from "../access.ts";
import type { Service } from "../service.ts";
import { readUser } from "./client-user.ts";
import { decideHostedTools, type HostedDecision } from "./hosted-tools.ts";
import { type LastMessage, LastMessages } from "./last-message.ts";
import { readParameters } from "./parameters.ts";
import { redactRequest } from "./redaction.ts";
import { withSmolagentsCalls } from "./smolagents.ts";
import { type Expanded, StoredResponses } from "./stored-responses.ts";

export type ReadRequest = { request: ClientRequest; user?: string; warnings: Warning[] } & Omit<Expanded, "body"> &
  Pick<LastMessage, "rememberDraft">;

export class RequestReader {
  readonly #service: Service;
  readonly #responses: StoredResponses;
  readonly #lastMessages: LastMessages;

  /** `earlier` is that of the agent's version before a reload. Its conversations go on here. */
  constructor(service: Service, earlier?: RequestReader) {
    this.#service = service;
    this.#responses = earlier ? earlier.#responses : new StoredResponses(service);
    this.#lastMessages = earlier ? earlier.#lastMessages : new LastMessages();
  }

  /** Changes nothing, so it serves for counting too. Throws a `RequestError` for a request that cannot be answered as it was meant. */
  async read(json: Json, codec: ServerCodec, identity: Identity): Promise<ReadRequest> {
    const { runner, options } = this.#service;
    const { redactor } = runner.agent.policy;
    const caller = fingerprint([runner.agent.options.name, identity.name, identity.context]);
    const { body, ...stored }: Expanded =
      codec === responsesServer
        ? await this.#responses.expand(json, caller, redactor)
        : { body: json, storedReplies: [] };
    const sent = withSmolagentsCalls(codec.decode(body, (name) => runner.agent.policy.names.has(name)));
    const { user, unread } = readUser(sent.unread, redactor);
    const { hints, dropped } = readParameters(unread);
    const hosted = decideHostedTools(sent, options.gateway?.hostedTools);
    const { messages, prefill, rememberDraft } = this.#lastMessages.read(sent, caller);
    const settings = { ...sent.settings, extra: hints, hints: Object.keys(hints), hostedTools: hosted.passed, prefill };
    const read = { ...sent, messages, settings, toolChoice: hosted.toolChoice };
    const request = redactor ? redactRequest(redactor, read) : read;
    return { request, user, warnings: warningsOf(dropped, sent.skipped ?? [], hosted), ...stored, rememberDraft };
  }
}

function warningsOf(fields: readonly string[], items: readonly string[], hosted: HostedDecision): Warning[] {
  const dropped = [
    fields.length > 0 && `Fields that were not acted on: ${nameList(fields)}.`,
    items.length > 0 && `Left out of the history: ${nameList(items)}.`,
    hosted.withheld.length > 0 &&
      `Left out, since gateway.hostedTools does not allow them: ${nameList(hosted.withheld)}.`,
  ].filter(Boolean);
  const warnings: Warning[] = dropped.length > 0 ? [{ code: "request_reduced", message: dropped.join(" ") }] : [];
  if (!hosted.passed) return warnings;
  const types = nameList(hosted.passed.tools.map(({ type }) => type));
  const message = `The provider may run ${types}. No rule sees those calls or their results.`;
  return [...warnings, { code: "hosted_tools", message }];
}
