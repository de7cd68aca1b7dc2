export { connect, type FollowOptions, type TemporalClient } from "./client.ts";
export type { TemporalOptions } from "./setup.ts";
export { startWorker, type TemporalWorker, type WorkerOptions } from "./worker.ts";
