// The runtimes that have Node's modules, but where some of those behave differently.
const { navigator } = globalThis as { navigator?: { userAgent?: string } };

/** workerd is the runtime of Cloudflare Workers. */
export const IS_WORKERD = navigator?.userAgent === "Cloudflare-Workers";

export const IS_DENO = "Deno" in globalThis;
