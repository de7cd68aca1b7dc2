// The Run API. api.ts has what each route takes and gives.
import { Hono } from "hono";
import type { Env } from "../access.ts";
import type { Me } from "../api.ts";
import type { Service } from "../service.ts";

export function runApi(_service: Service): Hono<Env> {
  const api = new Hono<Env>();
  api.get("/me", (c) => c.json({ role: c.var.identity.role, name: c.var.identity.name } satisfies Me));
  return api;
}
