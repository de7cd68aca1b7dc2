import type { ServerCodec } from "../codec.ts";
import { error, stream, whole } from "./reply.ts";
import { decode, read } from "./request.ts";

export const anthropicServer: ServerCodec = { read, decode, whole, stream, error };
