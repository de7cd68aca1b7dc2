// The one thing that an idle inspector asks for. Its pages are read again only when the revision changes.
import { fingerprint } from "../../base/hash.ts";
import { indexOf } from "../../stores/scan.ts";
import type { Status } from "../api.ts";
import type { Service } from "../service.ts";
import { describeAgent } from "./describe.ts";

export async function statusOf({ runner, scope }: Service): Promise<Status> {
  const index = indexOf(runner.store);
  const [revision, waiting] = await Promise.all([index.revision(), index.countWaiting(scope)]);
  return { revision, definition: fingerprint(describeAgent(runner.agent)), waiting };
}
