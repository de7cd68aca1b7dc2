import type { ServerCodec } from "../codec.ts";
import { openaiError } from "../openai-error.ts";
import { stream, whole } from "./reply.ts";
import { decode } from "./request.ts";

export const chatServer: ServerCodec = { decode, whole, stream, error: openaiError };
