// The tools that a provider runs itself. They come only from a client of the gateway, with the agent's consent.
import type { Emit } from "../http/dialect.ts";
import { type HostedTools, ModelError, type ModelRequest } from "../model.ts";
import { toWire } from "./json.ts";

/** Only a model that speaks the client's API can be sent them. Any other fails if the request demands one. */
export function hostedToolsFor({ settings }: ModelRequest, api: string | undefined, on: Emit): HostedTools | undefined {
  const hosted = settings.hostedTools;
  if (!hosted || hosted.api === api) return hosted;
  const types = hosted.tools.map(({ type }) => type).join(", ");
  const reason = `The model does not speak the API in which the client wrote ${types}`;
  if (hosted.choice) throw new ModelError("unsupported_input", `${reason}, which tool_choice demands.`);
  on({ type: "warning", code: "setting_dropped", message: `${reason}, so it has no hosted tools.` });
  return undefined;
}

/** Adds them to a request's other tools, which are JSON items joined by commas. */
export function withHostedTools(json: string | undefined, hosted: HostedTools | undefined): string | undefined {
  return hosted ? [json ?? [], hosted.tools.map(toWire)].flat().join(",") : json;
}
