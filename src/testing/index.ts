export type { LoopbackRequest } from "./exchange.ts";
export { type Loopback, type LoopbackModel, type LoopbackOptions, loopback } from "./loopback.ts";
export type { Script, ScriptedCall, ScriptedError, ScriptedReply, Step } from "./script.ts";
export { type ScriptedModel, scripted } from "./scripted.ts";
