// Serves the built inspector. Its files hold no data, so they need no token.
import type { MiddlewareHandler } from "hono";
import { getMimeType } from "hono/utils/mime";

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
  return async (c, next) => {
    // The files come from a module, and not from the disk, so that a bundle carries them.
    const { files } = await import("#inspector");
    const path = c.req.path === "/" ? "/index.html" : c.req.path;
    const text = files.get(path);
    if (text === undefined) return next();
    return c.body(text, 200, {
      "content-type": getMimeType(path) ?? "text/plain; charset=utf-8",
      "content-security-policy": POLICY,
      "x-content-type-options": "nosniff",
      "referrer-policy": "no-referrer",
      // Vite puts a content hash in the name of each file in assets/.
      "cache-control": path.startsWith("/assets/") ? "max-age=31536000, immutable" : "no-cache",
    });
  };
}
