import { isUnfinished } from "../../log/summary.ts";
import { cancelRun } from "../../run/ending.ts";
import { findRun, withStore } from "../database.ts";
import { EXIT } from "../exit.ts";
import { cancelOnWorkers } from "../remote.ts";
import { err, json, oneLine, out } from "../terminal.ts";

export async function cancel(id: string, options: { db?: string; json?: boolean; temporal?: string }): Promise<number> {
  return withStore(options.db, async (store) => {
    const { status } = await findRun(store, id, options.db);
    const result =
      options.temporal === undefined ? await cancelRun(store, id) : await cancelOnWorkers(store, id, options.temporal);
    if (options.json) out.line(json(result));
    if (isUnfinished(status) && result.status === "failed") {
      err.line(`${err.red("error:")} ${oneLine(result.error.message)}`);
      return EXIT.failed;
    }
    const cancelled = isUnfinished(status) && result.status === "aborted";
    if (!options.json) out.line(oneLine(cancelled ? `Cancelled ${id}.` : `${id} had already ended: ${result.status}.`));
    for (const call of result.calls.filter(({ outcome }) => outcome === "unknown")) {
      err.line(`${err.yellow("!")} ${oneLine(`${call.tool} (${call.id})`)} may or may not have happened.`);
    }
    return EXIT.done;
  });
}
