// Server-sent events, produced only as fast as the client reads them.
import type { Context } from "hono";

export type Frame = { id?: number; data: unknown };

type Source = {
  /** A batch is written at once, and an empty one as a keep-alive. `data` is JSON, unless it is a string. */
  batches: AsyncIterator<readonly Frame[], void>;
  /** Called when the client has gone. */
  close(): void;
  report(error: unknown): void;
};

export function eventStream(c: Context, { batches, close, report }: Source): Response {
  // Hono answers HEAD by dropping the body unread.
  if (c.req.method === "HEAD") close();
  let isOpen = true;
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      // On an error, just end the stream: the client resumes as it does after a lost connection.
      const next = await batches.next().catch(report);
      if (!isOpen) return;
      if (!next || next.done) controller.close();
      else controller.enqueue(Buffer.from(next.value.map(encode).join("") || ":\n\n"));
    },
    cancel() {
      isOpen = false;
      close();
    },
  });
  return c.body(body, 200, {
    "content-type": "text/event-stream",
    "cache-control": "no-store, no-transform",
    "x-accel-buffering": "no",
  });
}

function encode({ id, data }: Frame): string {
  return `${id === undefined ? "" : `id: ${id}\n`}data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`;
}
