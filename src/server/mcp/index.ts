// The `/mcp` route. The MCP package is loaded at its first request.
import type { Handler } from "hono";
import { describeFault } from "../../base/errors.ts";
import type { Env } from "../access.ts";
import { refusal } from "../errors.ts";
import type { Service } from "../service.ts";
import { proxyFaults } from "./rules.ts";

/** An agent that a proxy cannot serve still has its other routes, and this one says why. */
export function mcpRoute(service: Service): Handler<Env> {
  const faults = proxyFaults(service.runner.agent).map(describeFault);
  let loading: Promise<Handler<Env>> | undefined;
  return async (c, next) => {
    if (faults.length > 0) {
      const detail =
        c.var.identity.role === "operator" ? faults : ["Its rules would not hold. An operator is told why."];
      throw refusal(409, "invalid_definition", ["This agent cannot be served over MCP.", ...detail].join("\n"));
    }
    loading ??= import("./http.ts").then(({ httpHandler }) => httpHandler(service));
    return (await loading)(c, next);
  };
}
