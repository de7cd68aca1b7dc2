// A hosted tool runs at the provider, where no rule can stop it. So a model gets one only if the agent allows its type.
import type { Json } from "../../base/json.ts";
import type { HostedTools } from "../../models/model.ts";
import { type ClientRequest, RequestError } from "../../models/server/codec.ts";
import type { Field } from "../../models/server/field.ts";

export type HostedDecision = {
  passed?: HostedTools;
  /** The types that the agent does not allow. */
  withheld: string[];
  /** "auto" in place of "required" if only a hosted tool can meet that, since the run never sees such a call. */
  toolChoice: ClientRequest["toolChoice"];
};

/** Throws a `RequestError` if the request demands a hosted tool, and is allowed none that would do. */
export function decideHostedTools(request: ClientRequest, allowed: readonly string[] = []): HostedDecision {
  const { hosted, hostedChoice, toolChoice } = request;
  const asked = toolChoice === "none" ? [] : (hostedChoice?.tools ?? hosted?.tools ?? []);
  if (!hosted || asked.length === 0) return { withheld: [], toolChoice };

  const isAllowed = (tool: Field): boolean => allowed.includes(typeOf(tool)) || allowed.includes(familyOf(tool));
  const tools = asked.filter(isAllowed).map((tool) => tool.object());
  const withheld = [...new Set(asked.filter((tool) => !isAllowed(tool)).map(familyOf))];
  const needsAny = toolChoice === "required" && request.tools.length === 0;
  const choice = needsAny ? ANY_TOOL[hosted.api] : (hostedChoice?.demand?.value as Json | undefined);
  if (choice && tools.length === 0) {
    const message =
      "tool_choice: demands a hosted tool, which the provider runs where no rule can stop it. " +
      `To allow that, add "${withheld[0]}" to the agent's gateway.hostedTools.`;
    throw new RequestError(message, { param: "tool_choice", code: "unsupported" });
  }
  const passed = tools.length > 0 ? { api: hosted.api, tools, choice } : undefined;
  return { passed, withheld, toolChoice: needsAny ? "auto" : toolChoice };
}

const ANY_TOOL = { chat: "required", responses: "required", messages: { type: "any" } };

function typeOf(tool: Field): string {
  return tool.at("type").text();
}

/** The type without its version, so that `web_search` covers `web_search_preview` and `web_search_20250305`. */
function familyOf(tool: Field): string {
  return typeOf(tool).replace(/(_preview)?(_\d{8}|_\d{4}_\d\d_\d\d)?$/, "");
}
