// node-llama-cpp is an optional peer, so it is loaded on first use and by nothing else.
import { messageOf } from "../../base/errors.ts";
import { ModelError } from "../model.ts";

/** It has native code, which cannot be bundled. Bundlers leave an import alone if its name is in a variable. */
const PACKAGE = "node-llama-cpp";

export async function loadLibrary(): Promise<typeof import("node-llama-cpp")> {
  try {
    return await import(/* @vite-ignore */ /* webpackIgnore: true */ PACKAGE);
  } catch (error) {
    const isAbsent = messageOf(error).includes(`Cannot find package '${PACKAGE}'`);
    const cause = isAbsent ? "" : ` It did not load: ${messageOf(error)}.`;
    throw new ModelError(
      "unavailable",
      `A local model needs the package node-llama-cpp.${cause} Run: npm install node-llama-cpp@3.21.1`,
    );
  }
}
