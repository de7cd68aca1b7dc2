// Finishes each run that its parent sends it, whether new or interrupted, until the moment comes for it to be killed.
import { setTimeout } from "node:timers/promises";
import { entries, note } from "./clerk.mjs";
import { payer } from "./payer.mjs";

const { db, ledger, totalCap, death } = JSON.parse(process.argv[2]);
const open = db.startsWith("postgres:")
  ? (await import("bylaw/postgres")).postgres
  : (await import("bylaw/sqlite")).sqlite;

let finished = 0;
async function reach(point) {
  if (finished >= death.afterRuns && point === death.point) {
    if (death.afterMs === null) process.kill(process.pid, "SIGKILL");
    else process.send("kill me");
  }
  // Lets other processes in between a call's check and its reservation, even on one core.
  if (point === "before reserve") await setTimeout(2);
}

/** Notes each reservation that the store refuses. Its call had room when it was checked, so it has lost a race. */
function watched(store) {
  const acquire = async (...args) => {
    const lease = await store.acquire(...args);
    const append = async (events, options) => {
      const name = events[0].reserves ? "reserve" : "append";
      await reach(`before ${name}`);
      await lease.append(events, options).catch((error) => {
        if (error.code === "limit_reached") note(ledger, { kind: "lost race" });
        throw error;
      });
      await reach(`after ${name}`);
    };
    return { append, renew: () => lease.renew(), release: () => lease.release() };
  };
  return { ...store, acquire };
}

/** Does as an operator would: looks in the ledger. */
function settle({ call, args }) {
  const hasActed = entries(ledger, "effect").some(({ id }) => id === args.id);
  note(ledger, { kind: "settled", hasActed });
  return [call, hasActed ? { result: "Paid." } : { error: "It was not paid." }];
}

const store = open(db);
const agent = payer({ store: watched(store), ledger, totalCap, reach });
process.on("message", async ({ thread, input }) => {
  const [begun] = await store.listRuns({ thread });
  let result = await (begun ? agent.resume(begun.id) : agent.run(input, { thread }));
  while (result.status === "paused") {
    result = await agent.resume(result.id, { decisions: Object.fromEntries(result.pending.map(settle)) });
  }
  finished++;
  process.send(result);
});
process.send("ready");
