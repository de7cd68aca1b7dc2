import type { ServerCodec } from "../../server-codec.ts";
import { openaiError } from "../../serving/openai-error.ts";
import { stream, whole } from "./reply.ts";
import { decode, read } from "./request.ts";

export const responsesServer: ServerCodec = { read, decode, whole, stream, error: openaiError };
