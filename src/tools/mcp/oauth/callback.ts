// The loopback address that the browser comes back to at the end of a login.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

export type Callback = {
  redirectUri: string;
  /** A request that does not bring this back is turned away, and the wait goes on. */
  state: string;
  /** The query that the browser brought. */
  received: Promise<URLSearchParams>;
  close(): void;
};

const LISTEN_ON = new Map([
  ["localhost", "127.0.0.1"],
  ["127.0.0.1", "127.0.0.1"],
  ["[::1]", "::1"],
]);

/** Without `redirectUri`, it takes any free port. */
export async function listenForCallback(redirectUri?: string): Promise<Callback> {
  const given = redirectUri ?? "http://127.0.0.1:0/callback";
  const url = URL.canParse(given) ? new URL(given) : undefined;
  const host = url?.protocol === "http:" ? LISTEN_ON.get(url.hostname) : undefined;
  if (!url || !host)
    throw new Error("the redirect URI must be on this machine, such as http://127.0.0.1:8765/callback.");

  const state = randomBytes(32).toString("base64url");
  const server = createServer();
  const received = new Promise<URLSearchParams>((resolve) => {
    server.on("request", (request, response) => {
      const query = new URLSearchParams(request.url?.replace(/^[^?]*/, ""));
      const isOurs = query.get("state") === state;
      // The page never repeats anything from the request.
      response.writeHead(isOurs ? 200 : 400, { "content-type": "text/plain; charset=utf-8", connection: "close" });
      response.end(isOurs ? "You can close this page, and go back to the terminal.\n" : "This is not Bylaw's login.\n");
      if (isOurs) response.once("close", () => resolve(query));
    });
  });
  await once(server.listen(Number(url.port || 80), host), "listening").catch((error: NodeJS.ErrnoException) => {
    throw error.code === "EADDRINUSE" ? new Error(`port ${url.port} of the redirect URI is in use.`) : error;
  });
  url.port = String((server.address() as AddressInfo).port);
  const close = (): void => server.close().closeAllConnections();
  // A registered URI must be sent exactly as it was written.
  return { redirectUri: redirectUri ?? url.href, state, received, close };
}
