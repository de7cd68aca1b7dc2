export { loadAgent } from "./load.ts";
