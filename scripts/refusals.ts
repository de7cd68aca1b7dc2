// Sends each recorded request to its provider's loopback server, which must refuse it only if the provider did.
import { isObject, tryParse } from "../src/base/json.ts";
import { type LoopbackModel, loopback } from "../src/testing/loopback.ts";
import type { Step } from "../src/testing/script.ts";
import { providerOf, type Recording } from "./recordings.ts";

const ANY_NAME = "the model does not exist, but other servers of this API give their models any name";
const NO_CALL = "the model answered where a call was required, which a script is free to do";

/** The refusals that cannot be known from the request. */
const UNKNOWABLE: Record<string, string> = {
  "openai-chat-doubleword-004.json": ANY_NAME,
  "openai-chat-openai-014.json": ANY_NAME,
  "openai-chat-venice-003.json": ANY_NAME,
  "openai-responses-openai-010.json": ANY_NAME,
  "openai-responses-xai-002.json": ANY_NAME,
  "openai-chat-groq-011.json": NO_CALL,
  "openai-chat-groq-012.json": NO_CALL,
  "openai-chat-llamacpp-001.json": "the prompt is too long for the context that this server was started with",
  "openai-chat-openrouter-018.json": "the upstream host failed in mid-reply when the model ran out of tokens",
};

const ROUTES: Record<string, string> = {
  anthropic: "/v1/messages",
  "openai-chat": "/chat/completions",
  "openai-responses": "/responses",
};

/** Prints each disagreement and the counts. Returns whether there was no disagreement. */
export async function checkRefusals(recordings: ReadonlyMap<string, Recording>): Promise<boolean> {
  const counts = { refused: 0, unknowable: 0, failures: 0, accepted: 0, successes: 0 };
  let agrees = true;
  for (const [name, recording] of recordings) {
    if (!recording.request) continue;
    const refusal = await refusalOf(recording);
    const excuse = UNKNOWABLE[name];
    const mustRefuse = recording.expect.error === true && !excuse;
    counts[recording.expect.error ? "failures" : "successes"]++;
    if (mustRefuse !== (refusal !== undefined)) {
      agrees = false;
      console.log(`FAIL ${name}: the loopback server ${refusal ? `must accept it. ${refusal}` : "must refuse it."}`);
    } else if (excuse) {
      counts.unknowable++;
      console.log(`SKIP ${name}: ${excuse}`);
    } else counts[mustRefuse ? "refused" : "accepted"]++;
  }
  console.log(
    `Loopback servers refuse ${counts.refused} of the ${counts.failures} requests that failed ` +
      `(${counts.unknowable} cannot be known from the request), ` +
      `and accept ${counts.accepted} of the ${counts.successes} that succeeded`,
  );
  return agrees;
}

async function refusalOf(recording: Recording): Promise<string | undefined> {
  const { dialect, request, status } = recording;
  const server = await loopback(providerOf(recording) as LoopbackModel, [replyIn(recording)]);
  try {
    // A recording has no headers, so its status has to say whether the key was good.
    const key = status === 401 || status === 403 ? "wrong" : server.model.apiKey;
    const response = await fetch(server.model.baseUrl + ROUTES[dialect], {
      method: "POST",
      headers: { authorization: `Bearer ${key}`, "anthropic-version": "2023-06-01" },
      body: JSON.stringify(request),
    });
    const body = await response.text();
    // Only its issuer can check a signature. The servers check those last, so the request has passed every other rule.
    return response.ok || body.includes("Invalid signature") ? undefined : body;
  } finally {
    await server.close();
  }
}

/** Groq refuses a request if its model writes an invalid call, and quotes that call. Otherwise any reply will do. */
function replyIn({ body }: Recording): Step {
  const quoted = /"failed_generation":\s*("(?:[^"\\]|\\.)*")/.exec(body)?.[1];
  const call = quoted && tryParse(JSON.parse(quoted));
  return isObject(call) ? { calls: [{ tool: String(call.name), args: call.arguments }] } : "Hello";
}
