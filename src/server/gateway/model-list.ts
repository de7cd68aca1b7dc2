// Lists the agent as the gateway's one model.
import { Hono } from "hono";
import type { CompiledAgent } from "../../run/compiled.ts";
import type { Env } from "../access.ts";

/** OpenAI's fields and Anthropic's do not clash, so one list serves both. It is empty for an agent with no model. */
export function modelList({ options, models: [first] }: CompiledAgent): Hono<Env> {
  const id = first ? (options.name ?? first.model.id) : null;
  const since = new Date();
  const model = {
    ...{ id, object: "model", created: Math.floor(since.getTime() / 1000), owned_by: "bylaw" },
    ...{ type: "model", display_name: id, created_at: since.toISOString() },
  };
  const list = { object: "list", data: first ? [model] : [], has_more: false, first_id: id, last_id: id };
  const app = new Hono<Env>().get("/", (c) => c.json(list));
  return first ? app.get("/:id{.+}", (c) => c.json({ ...model, id: c.req.param("id") })) : app;
}
