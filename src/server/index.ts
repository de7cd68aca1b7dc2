export type { ServerOptions, Token } from "./options.ts";
export { type Server, server } from "./server.ts";
