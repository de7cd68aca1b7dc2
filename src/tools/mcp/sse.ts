// The SDK's transport for the older HTTP+SSE protocol, made to fail as the Streamable HTTP one does.
import { type FetchLike, SdkErrorCode, SdkHttpError, SSEClientTransport, SseError } from "@modelcontextprotocol/client";
import type { Remote } from "./address.ts";

export class SseTransport extends SSEClientTransport {
  /** Why a request failed. When it was the stream's, the SDK keeps only the text of the error. */
  #failure: unknown;

  constructor({ url, headers }: Remote, fetch: FetchLike) {
    super(new URL(url), {
      requestInit: { headers },
      fetch: (...request) =>
        fetch(...request)
          .then(throwIfRefused)
          .catch((error) => {
            this.#failure = error;
            throw error;
          }),
    });
    // The session ends with its stream. Left alone, the SDK would reconnect to a new one with no handshake, and calls
    // would wait for answers that cannot come. It sets its timer after this callback, so closing comes after that.
    this.onerror = (error) => {
      if (error instanceof SseError) queueMicrotask(() => void this.close());
    };
  }

  override start(): Promise<void> {
    return super.start().catch((error) => Promise.reject(this.#failure ?? error));
  }
}

/** The SDK's own error has no status, which is what tells whether a call may have run. */
async function throwIfRefused(response: Response): Promise<Response> {
  const { status } = response;
  if (status < 400) return response;
  throw new SdkHttpError(SdkErrorCode.SendFailed, `HTTP ${status}`, { status, text: await response.text() });
}
