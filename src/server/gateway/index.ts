// The providers' own APIs, answered by the agent. Each request is one run of the one loop.
import { Hono } from "hono";
import { abbreviate } from "../../base/text.ts";
import { anthropicServer } from "../../models/server/anthropic/index.ts";
import { chatServer } from "../../models/server/chat/index.ts";
import { responsesServer } from "../../models/server/responses/index.ts";
import type { Env } from "../access.ts";
import { refusal } from "../errors.ts";
import type { Service } from "../service.ts";
import { exchange, type Gateway } from "./exchange.ts";
import { HiddenTurns } from "./hidden-turns.ts";
import { requestAgents } from "./request-agent.ts";

const ROUTES = "It serves POST /v1/chat/completions, /v1/responses and /v1/messages, and GET /v1/models.";

/** Throws a `DefinitionError` for a rule that cannot be kept at a gateway. */
export function gateway(service: Service): Hono<Env> {
  const { agent } = service.runner;
  const shared: Gateway = { ...service, agentFor: requestAgents(agent), turns: new HiddenTurns(service) };
  const app = new Hono<Env>();
  app.post("/chat/completions", (c) => exchange(c, chatServer, shared));
  app.post("/responses", (c) => exchange(c, responsesServer, shared));
  app.post("/messages", (c) => exchange(c, anthropicServer, shared));

  // OpenAI's fields and Anthropic's do not clash, so one list serves both.
  const id = agent.options.name ?? agent.models[0]?.model.id;
  const since = new Date();
  const model = {
    ...{ id, object: "model", created: Math.floor(since.getTime() / 1000), owned_by: "bylaw" },
    ...{ type: "model", display_name: id, created_at: since.toISOString() },
  };
  app.get("/models", (c) => c.json({ object: "list", data: [model], has_more: false, first_id: id, last_id: id }));
  app.get("/models/:id{.+}", (c) => c.json({ ...model, id: c.req.param("id") }));

  app.all("*", ({ req }) => {
    throw refusal(404, "not_found", `The gateway has no ${req.method} ${abbreviate(req.path, 100)}. ${ROUTES}`);
  });
  return app;
}
