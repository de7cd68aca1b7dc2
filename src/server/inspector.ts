// Serves the built inspector. Its files hold no data, so they need no token.
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { serveStatic } from "@hono/node-server/serve-static";
import type { MiddlewareHandler } from "hono";

const ROOT = fileURLToPath(new URL("../../dist/web", import.meta.url));

/** Blocks inline and third-party content, and framing, which would allow clickjacking of approvals. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "font-src 'self'",
  "img-src 'self' data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

export function inspector(): MiddlewareHandler {
  if (!existsSync(ROOT)) return (_c, next) => next();
  return serveStatic({
    root: ROOT,
    onFound(_path, c) {
      c.header("content-security-policy", POLICY);
      c.header("x-content-type-options", "nosniff");
      c.header("referrer-policy", "no-referrer");
      // Vite puts a content hash in the name of each file in assets/.
      c.header("cache-control", c.req.path.startsWith("/assets/") ? "max-age=31536000, immutable" : "no-cache");
    },
  });
}
