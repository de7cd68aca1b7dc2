// The routes that the AI SDK's `useChat` calls. A chat is a thread, so only its latest message is read.
import { type Context, Hono } from "hono";
import { isObject, type Json } from "../../base/json.ts";
import type { Attachment } from "../../log/messages.ts";
import { isUnfinished } from "../../log/summary.ts";
import type { Env } from "../access.ts";
import type { StartRequest } from "../api.ts";
import { readJson } from "../body.ts";
import { refusal } from "../errors.ts";
import type { Service } from "../service.ts";
import type { Feed, Followed } from "./feed.ts";
import { checked } from "./requests.ts";
import { RunService } from "./run-service.ts";
import { threadName } from "./schemas.ts";
import { eventStream, type Frame } from "./sse.ts";
import { UiMessage } from "./ui-message.ts";

export function chatRoutes(service: Service): Hono<Env> {
  const { runner, limits, report } = service;
  const chat = new Hono<Env>();

  /** The stream stays open while a call waits for a person, so that the answer arrives in the same message. */
  const reply = (c: Context, { view }: RunService, feed: Feed, run: Followed, joinsLate: boolean): Response => {
    async function* batches(): AsyncGenerator<Frame[], void> {
      const message = new UiMessage(run.id);
      for await (const events of feed.follow(run, { throughPauses: true })) {
        for (const event of events) {
          // A client that joins late has missed the start of the text, so it gets all of it from the ending.
          const shown = joinsLate && event.type === "text.delta" ? undefined : view.event(event);
          if (shown) message.add(shown);
        }
        yield message.take().map((data) => ({ data }));
      }
      message.finish();
      yield [...message.take(), "[DONE]"].map((data) => ({ data }));
    }
    c.header("x-vercel-ai-ui-message-stream", "v1");
    return eventStream(c, { batches: batches(), close: feed.close, report });
  };

  chat.post("/", async (c) => {
    const runs = new RunService(service, c);
    const request = readChat(await readJson(c, limits));
    return runs.withFeed(async (feed) => reply(c, runs, feed, await runs.start(request, feed), false));
  });

  chat.get("/:id/stream", async (c) => {
    const runs = new RunService(service, c);
    const [run] = await runner.store.listRuns({ thread: runs.view.thread(c.req.param("id")), limit: 1 });
    if (!run || !runs.view.sees(run) || !isUnfinished(run.status)) return c.body(null, 204);
    return runs.withFeed(async (feed) => reply(c, runs, feed, run, true));
  });

  return chat;
}

/** Other fields are ignored, since apps add their own. */
function readChat(body: Json): StartRequest {
  const { id, messages, context } = isObject(body) ? body : ({} as Record<string, undefined>);
  const thread = checked(threadName, id, ["id"]);
  const last = Array.isArray(messages) ? messages.at(-1) : undefined;
  if (!isObject(last) || last.role !== "user" || !Array.isArray(last.parts)) {
    throw refusal(400, "invalid_argument", 'messages: must end with one whose "role" is "user", with its "parts".');
  }
  const parts = last.parts.filter((part) => isObject(part));
  const texts = parts.flatMap(({ type, text }) => (type === "text" && typeof text === "string" ? text : []));
  const files = parts.filter(({ type }) => type === "file").map(attachmentOf);
  return { input: texts.join("\n"), thread, context, attachments: files.length > 0 ? files : undefined };
}

/** Only `data:` URLs are accepted: the server never fetches a URL for a client. */
function attachmentOf({ url, filename }: Record<string, Json>): Attachment {
  const [head, mediaType] = (typeof url === "string" && /^data:([^;,]+);base64,/.exec(url)) || [];
  if (!head || !mediaType) throw refusal(400, "invalid_argument", "messages: a file must be a base64 data: URL.");
  return { mediaType, data: `${url}`.slice(head.length), name: typeof filename === "string" ? filename : undefined };
}
