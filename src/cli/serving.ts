// What the commands that serve clients have in common: their log, and how they are stopped.
import { LRUCache } from "lru-cache";
import { BylawError, messageOf } from "../base/errors.ts";
import { abbreviate } from "../base/text.ts";
import type { Result } from "../log/result.ts";
import { isGrave } from "../log/warnings.ts";
import type { ServerOptions } from "../server/options.ts";
import { EXIT } from "./exit.ts";
import { dotted, paintStatus, tokens } from "./format.ts";
import { err, log, oneLine } from "./terminal.ts";

/** Resolves at the first SIGTERM or SIGINT. The second exits at once. */
export async function untilSignal(): Promise<void> {
  await new Promise((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve));
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => process.exit(EXIT.interrupted));
}

/** A client causes the same warning with each of its requests, so each is logged once. */
export function warningLogger(): ServerOptions["onWarning"] {
  const logged = new LRUCache<string, true>({ max: 1000 });
  return ({ run, code, message }) => {
    const line = `${oneLine(abbreviate(message, 1000))} (${code})`;
    if (!isGrave({ code }) || logged.get(line)) return;
    logged.set(line, true);
    log(`${err.yellow("warning:")} ${run}: ${line}`);
  };
}

export function logResult(result: Result): void {
  if ("error" in result && result.error.code === "interrupted") {
    log(`${result.id} is left for the next server`);
    return;
  }
  // The decision has failed, and not the run.
  if ("error" in result && result.error.code === "already_decided") {
    log(`A decision was refused: ${oneLine(result.error.message)}`);
    return;
  }
  const waiting = result.status === "paused" ? result.pending.map(({ call, tool }) => `${call} ${tool}`) : [];
  const denied = result.calls.filter(({ outcome }) => outcome === "denied").map(({ tool }) => `${tool} denied`);
  const detail =
    "error" in result
      ? `${abbreviate(result.error.message, 300)} (${result.error.code})`
      : [...waiting, ...new Set(denied)].join(", ");
  log(dotted(`${result.id} ${paintStatus(result.status, err)}`, oneLine(detail), tokens(result.usage)));
}

export function logError(error: unknown): void {
  const isBug = error instanceof Error && !(error instanceof BylawError);
  log(`${err.red("error:")} ${oneLine((isBug && error.stack) || messageOf(error))}`);
}
