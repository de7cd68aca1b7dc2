// The providers' own APIs, answered by the agent. Each request for a reply is one run of the one loop.
import { type Handler, Hono, type MiddlewareHandler } from "hono";
import { abbreviate } from "../../base/text.ts";
import { anthropicServer } from "../../models/server/anthropic/index.ts";
import { chatServer } from "../../models/server/chat/index.ts";
import type { ServerCodec } from "../../models/server/codec.ts";
import { withOpenaiFields } from "../../models/server/qianfan/common.ts";
import { qianfanV1Server, qianfanV2Server } from "../../models/server/qianfan/index.ts";
import { V1_PATH } from "../../models/server/qianfan/v1-request.ts";
import { responsesServer } from "../../models/server/responses/index.ts";
import { requireModel } from "../../run/compiled.ts";
import { authenticate, type Env } from "../access.ts";
import { refusal } from "../errors.ts";
import type { Service } from "../service.ts";
import { countTokens, MESSAGES_COUNT, RESPONSES_COUNT } from "./count.ts";
import { embeddings } from "./embeddings.ts";
import { exchange, type Gateway } from "./exchange.ts";
import { HiddenTurns } from "./hidden-turns.ts";
import { modelList } from "./model-list.ts";
import { CONSOLE_PATH, UNVERSIONED } from "./paths.ts";
import { byQianfanCredentials, qianfanSignIn } from "./qianfan-access.ts";
import { requestAgents } from "./request-agent.ts";
import { RequestReader } from "./request-reader.ts";

const ROUTES =
  "It serves POST /v1/chat/completions, /v1/responses, /v1/responses/input_tokens, /v1/messages, " +
  "/v1/messages/count_tokens and /v1/embeddings, and GET /v1/models, each also without /v1.";
const QIANFAN_ROUTES = "Of Qianfan's routes it serves chat and embeddings, on v1 and v2.";

/** Mounts at the root, and leaves other paths alone. Throws a `DefinitionError` for what cannot be kept at a gateway. */
export function gateway(service: Service): Hono<Env> {
  const { options, runner } = service;
  const { agent } = runner;
  const shared: Gateway = {
    ...service,
    reader: new RequestReader(service),
    agentFor: requestAgents(agent),
    turns: new HiddenTurns(service),
  };
  const embed = embeddings(service);
  const models = modelList(agent);
  const reply =
    (codec: ServerCodec): Handler<Env> =>
    (c) =>
      exchange(c, codec, shared);
  const needsModel: MiddlewareHandler = (_c, next) => {
    requireModel(agent);
    return next();
  };

  const standard = new Hono<Env>()
    .post("/chat/completions", needsModel, reply(chatServer))
    .post("/responses", needsModel, reply(responsesServer))
    .post("/responses/input_tokens", needsModel, (c) => countTokens(c, RESPONSES_COUNT, shared))
    .post("/messages", needsModel, reply(anthropicServer))
    .post("/messages/count_tokens", needsModel, (c) => countTokens(c, MESSAGES_COUNT, shared))
    .post("/embeddings", (c) => embed(c))
    .route("/models", models);

  const qianfan = new Hono<Env>()
    .post(`${V1_PATH}/chat/:endpoint`, needsModel, (c) => exchange(c, qianfanV1Server(c.req.param("endpoint")), shared))
    .post(`${V1_PATH}/embeddings/:endpoint`, (c) =>
      embed(c, (body) => ({ ...withOpenaiFields(body), model: c.req.param("endpoint") })),
    )
    .post("/v2/chat/completions", needsModel, reply(qianfanV2Server))
    .post("/v2/embeddings", (c) => embed(c, withOpenaiFields))
    .route("/v2/models", models)
    // With access keys, Baidu's SDK asks for models beyond those that it knows.
    .post(`${CONSOLE_PATH}/service/list`, (c) => c.json({ result: { common: [], custom: [] } }));

  const app = new Hono<Env>();
  /** Puts `routes` behind `identify`, and refuses any other path under `roots`. */
  const serve = (
    roots: readonly string[],
    identify: MiddlewareHandler<Env>,
    routes: Hono<Env>,
    served: string,
  ): void => {
    for (const root of roots) app.use(`${root}/*`, identify);
    app.route("/", routes);
    for (const root of roots) app.all(`${root}/*`, notFound(served));
  };
  app.route("/", qianfanSignIn(options));
  serve(
    ["/v1", ...UNVERSIONED],
    authenticate(options),
    new Hono<Env>().route("/v1", standard).route("/", standard),
    ROUTES,
  );
  serve([V1_PATH, "/v2", CONSOLE_PATH], authenticate(options, byQianfanCredentials), qianfan, QIANFAN_ROUTES);
  return app;
}

function notFound(served: string): Handler<Env> {
  return ({ req }) => {
    throw refusal(404, "not_found", `The gateway has no ${req.method} ${abbreviate(req.path, 100)}. ${served}`);
  };
}
