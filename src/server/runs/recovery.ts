// Resumes the runs that no request will: those that a stopped process left, and those whose approval has lapsed.
import { setTimeout } from "node:timers/promises";
import { BylawError, hasCode, messageOf } from "../../base/errors.ts";
import type { RunKind } from "../../log/events.ts";
import type { Pending } from "../../log/result.ts";
import { isDrivenByRequest, type RunSummary } from "../../log/summary.ts";
import { isOwn } from "../../run/decisions.ts";
import { cancelRun } from "../../run/ending.ts";
import type { Claim } from "../../run/identity.ts";
import { logLapses } from "../../run/lapses.ts";
import { hasLapsed, isLeftToResume } from "../../run/waiting.ts";
import { eachRun } from "../../stores/list.ts";
import { ensureUnheld } from "../../stores/released.ts";
import { LEASE_MS } from "../../stores/store.ts";
import type { Service } from "../service.ts";
import { driverOf } from "./driver.ts";

const SWEEP_MS = 1000;
const RETRY_MS = 60_000;
const OWNERS_TURN_MS = 3 * SWEEP_MS;
const CLIENT_WAIT_MS = 24 * 3_600_000;

/** Sweeps the store now, and then about every second until `signal` fires. `only` leaves other kinds alone. Never rejects. */
export async function recover(service: Service, signal: AbortSignal, only?: RunKind): Promise<void> {
  let notBefore = new Map<string, number>();
  while (!signal.aborted) {
    const began = Date.now();
    let rest = SWEEP_MS;
    try {
      notBefore = await sweep(service, notBefore, signal, only);
    } catch (error) {
      service.report(error);
      rest = LEASE_MS;
    }
    // However many runs are unfinished, sweeping takes a small share of the time.
    rest = Math.max(rest, Math.min(10 * (Date.now() - began), LEASE_MS));
    await setTimeout(rest, undefined, { signal, ref: false }).catch(() => {});
  }
}

/** Takes and gives the time before which each run is to be left alone. */
async function sweep(
  service: Service,
  notBefore: ReadonlyMap<string, number>,
  signal: AbortSignal,
  only?: RunKind,
): Promise<Map<string, number>> {
  const { slots, report } = service;
  const next = new Map<string, number>();
  for await (const run of unfinished(service)) {
    if (signal.aborted) break;
    if (only && run.kind !== only) continue;
    if (run.parent !== undefined || slots.has(run.id) || !needsRecovery(run)) continue;
    let time = notBefore.get(run.id) ?? 0;
    try {
      if (time <= Date.now()) time = Date.now() + (await recoverRun(service, run));
    } catch (error) {
      // Someone else holds the run, or there is no room for it yet.
      if (hasCode(error, "thread_busy", "too_many_runs", "draining")) continue;
      report(new BylawError("not_resumed", `${run.id} cannot go on. ${messageOf(error)}`, { cause: error }));
      time = Date.now() + RETRY_MS;
    }
    next.set(run.id, time);
  }
  return next;
}

function needsRecovery(run: RunSummary): boolean {
  // A sub-agent settles its own lapses, and at the gateway it runs only for a request.
  const canSettle = ({ call }: Pending): boolean => run.kind !== "gateway" || isOwn(call);
  const hasLapse = run.pending?.filter(canSettle).some(hasLapsed);
  return run.status === "running" || hasLapse || isLeftToResume(run) || isAbandoned(run);
}

/** An approval stays in the inbox until it is decided or lapses. From then on, a gateway run waits for its client. */
function isAbandoned({ kind, pending, updatedAt }: RunSummary): boolean {
  if (kind !== "gateway" || !pending) return false;
  const approvals = pending.filter((each) => each.kind !== "confirmation");
  const since = Math.max(updatedAt, ...approvals.map(({ expiresAt = Infinity }) => expiresAt));
  return Date.now() - since > CLIENT_WAIT_MS;
}

/** A run that has lost its request is cancelled. A lapse is only logged, for the client to collect. */
async function recoverWithoutRequest(service: Service, { id, thread }: RunSummary): Promise<number> {
  const { runner } = service;
  await ensureUnheld(runner.store, thread);
  const run = await runner.store.findRun(id);
  if (!run || !needsRecovery(run)) return 0;
  if (run.status === "running" || isAbandoned(run)) await cancelRun(runner.store, id);
  else if (await isOurs(service, run)) await runner.decide(id, {});
  else return lapseForOwner(service, run);
  return 0;
}

/** Gives the milliseconds for which the run can then be left alone. */
async function recoverRun(service: Service, run: RunSummary): Promise<number> {
  const { runner, options, slots } = service;
  if (isDrivenByRequest(run)) return recoverWithoutRequest(service, run);
  if (options.temporal) {
    // Temporal sees to its own. This is for a run that was stored, and could not then be queued.
    if (Date.now() - run.updatedAt < LEASE_MS) return 0;
    if (!(await isOurs(service, run))) return lapseForOwner(service, run);
    await driverOf(service).decide(run.id, {});
    return RETRY_MS;
  }
  if (slots.full) return 0;
  // Resuming a held run would fail too, but observers would then hear of a failed run.
  await ensureUnheld(runner.store, run.thread);
  if (!(await isOurs(service, run))) return lapseForOwner(service, run);
  // The list may be older than the run's last step.
  const now = await runner.store.findRun(run.id);
  if (now && needsRecovery(now)) await driverOf(service).decide(run.id, {});
  return 0;
}

/** Another agent's run is not driven here, but its waits still lapse. Its own server, if it has one, gets there first. */
async function lapseForOwner({ runner }: Service, run: RunSummary): Promise<number> {
  const expiries = (run.pending ?? []).filter(({ call }) => isOwn(call)).map(({ expiresAt = Infinity }) => expiresAt);
  const msLeft = Math.min(...expiries) + OWNERS_TURN_MS - Date.now();
  if (msLeft <= 0) await logLapses(runner.store, run);
  return msLeft;
}

/** A run that an operator could resume here, but that may not be this agent's, is reported and left to them. */
async function isOurs({ runner, report }: Service, run: RunSummary): Promise<boolean> {
  const objectionTo = (claim: Claim): Promise<BylawError | undefined> =>
    runner.assertOwns(run, claim).then(
      () => undefined,
      (error) => (hasCode(error, "wrong_agent") ? error : Promise.reject(error)),
    );
  const objection = await objectionTo("recovery");
  if (objection && !(await objectionTo("server"))) report(objection);
  return !objection;
}

async function* unfinished({ runner, scope }: Service): AsyncGenerator<RunSummary> {
  for (const status of ["running", "paused"] as const) yield* eachRun(runner.store, { status, agent: scope });
}
