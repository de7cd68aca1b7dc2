import type { ServerCodec } from "../codec.ts";
import { error, stream, whole } from "./reply.ts";
import { decode } from "./request.ts";

export const anthropicServer: ServerCodec = { decode, whole, stream, error };
