// Keeps the text of each version of the rules in the store, so that the hash in a verdict can be looked up.
import type { Version, VersionContent } from "../check/version.ts";
import type { LogEvent } from "../log/events.ts";
import type { PolicyVersions, Store } from "../stores/store.ts";

/** The hashes that this process has saved, in each store. */
const saved = new WeakMap<PolicyVersions, Set<string>>();

/** Comes before a run starts or resumes. If the store fails this throws, and the next run tries again. */
export async function saveVersion({ policies }: Store, { hash, content }: Version): Promise<void> {
  if (!policies || saved.get(policies)?.has(hash)) return;
  await policies.save(hash, JSON.stringify(content, null, 2));
  saved.set(policies, (saved.get(policies) ?? new Set<string>()).add(hash));
}

export async function readVersion({ policies }: Store, hash: string): Promise<VersionContent | undefined> {
  const text = await policies?.read(hash);
  return text === undefined ? undefined : JSON.parse(text);
}

/** Adds to `versions` each one that the events name. Null where the store does not have its text. */
export async function readVersions(
  store: Store,
  events: readonly LogEvent[],
  versions = new Map<string, VersionContent | null>(),
): Promise<Map<string, VersionContent | null>> {
  for (const event of events) {
    const hash = "policy" in event ? event.policy : undefined;
    if (hash && !versions.has(hash)) versions.set(hash, (await readVersion(store, hash)) ?? null);
  }
  return versions;
}
