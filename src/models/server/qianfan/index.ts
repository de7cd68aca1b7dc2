import { chatServer } from "../chat/index.ts";
import type { ServerCodec } from "../codec.ts";
import { KEEP_ALIVE, withOpenaiFields } from "./common.ts";
import { stream, v1Error, whole } from "./v1-reply.ts";
import { decode } from "./v1-request.ts";

export function qianfanV1Server(endpoint: string): ServerCodec {
  return { ...chatServer, decode: (body) => decode(body, endpoint), whole, stream, error: v1Error };
}

/** Chat Completions. Baidu's SDK fails on a fragment of a call, which lacks the id and the name. */
export const qianfanV2Server: ServerCodec = {
  ...chatServer,
  decode: (body) => ({ ...chatServer.decode(withOpenaiFields(body)), wholeCalls: true }),
  stream: (envelope) => ({ ...chatServer.stream(envelope), keepAlive: KEEP_ALIVE }),
};
