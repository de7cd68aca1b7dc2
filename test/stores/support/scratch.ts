import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** A path in a new folder, which lasts until the test ends. */
export function scratch(name: string): string {
  const folder = mkdtempSync(join(tmpdir(), "bylaw-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, name);
}
