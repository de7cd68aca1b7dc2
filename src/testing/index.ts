export type { Script, ScriptedCall, ScriptedError, ScriptedReply, Step } from "./script.ts";
export { type ScriptedModel, scripted } from "./scripted.ts";
