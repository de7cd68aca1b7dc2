// Fake signatures and encrypted reasoning. Each is valid only for the server and model that made it.
import { createHash } from "node:crypto";
import type { Part } from "../../log/messages.ts";
import { type ClientRequest, type Envelope, RequestError } from "../../models/server/codec.ts";
import type { Incoming } from "./api.ts";

export function digest(...values: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(values)).digest("base64url").slice(0, 22);
}

/**
 * Checks the signatures on a request's reasoning, and returns a function that signs its reply. `covers` says what
 * is signed: only the issuer, also the reasoning's text, or also the whole conversation before it.
 */
export function reasoningSigner(
  { url }: Incoming,
  request: ClientRequest,
  covers: "issuer" | "text" | "conversation",
): Envelope["sign"] {
  const own = (text: string): string => digest(url.host, request.model, covers === "issuer" ? "" : text);
  let prefix = digest(request.instructions, request.tools);
  const check = (part: Part): void => {
    if (part.type !== "reasoning" || !part.opaque) return;
    const [issued, boundTo] = String(part.opaque.seal).split(".");
    if (issued !== own(part.text)) refuse("Invalid signature: the reasoning was changed, or made by another model.");
    if (covers === "conversation" && boundTo !== prefix) {
      refuse("Invalid signature: the thinking block is bound to a different conversation.");
    }
  };
  for (const message of request.messages) {
    if (message.role === "assistant") message.parts.forEach(check);
    prefix = digest(prefix, message);
  }
  return (part) => (part.type === "reasoning" ? `${own(part.text)}.${prefix}` : undefined);
}

function refuse(message: string): never {
  throw new RequestError(message, { code: "invalid_signature" });
}
