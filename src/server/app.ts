// Every route, behind the checks that it needs.
import { Hono } from "hono";
import { cors } from "hono/cors";
import { abbreviate } from "../base/text.ts";
import { authenticate, checkPlace, type Env } from "./access.ts";
import { errorResponse, failureOf, refusal } from "./errors.ts";
import { gateway } from "./gateway/index.ts";
import { inspector } from "./inspector.ts";
import { mcpRoute } from "./mcp/index.ts";
import { runApi } from "./runs/routes.ts";
import type { Service } from "./service.ts";

export function createApp(service: Service): Hono<Env> {
  const { options, slots, report } = service;
  const app = new Hono<Env>();
  app.onError((error, c) => errorResponse(c, failureOf(error, report)));
  app.notFound((c) => {
    const message = `There is no route ${c.req.method} ${abbreviate(c.req.path, 100)}.`;
    return errorResponse(c, refusal(404, "not_found", message));
  });

  // Before the checks, since load balancers send any Host header and no token.
  app.get("/health", (c) => (slots.draining ? c.json({ status: "draining" }, 503) : c.json({ status: "ok" })));

  app.use(checkPlace(options));
  if (options.origins?.length)
    app.use(cors({ origin: [...options.origins], maxAge: 600, exposeHeaders: ["mcp-session-id"] }));

  app.route("/", gateway(service));

  const identify = authenticate(options);
  app.all("/mcp", identify, mcpRoute(service));
  app.use("/api/*", identify);
  app.route("/api", runApi(service));

  app.get("*", inspector());
  return app;
}
