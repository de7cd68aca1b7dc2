// The runtimes, and a project that has installed the built package.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import manifest from "../../package.json" with { type: "json" };
import pinned from "./package.json" with { type: "json" };

const HERE = import.meta.dirname;

/** The path of a pinned program. */
export const bin = (name: keyof typeof pinned.devDependencies): string => join(HERE, "node_modules/.bin", name);

export function installRuntimes(): void {
  const isInstalled = ([name, version]: [string, string]): boolean => {
    try {
      return JSON.parse(readFileSync(join(HERE, "node_modules", name, "package.json"), "utf8")).version === version;
    } catch {
      return false;
    }
  };
  if (Object.entries(pinned.devDependencies).every(isInstalled)) return;
  execFileSync("npm", ["ci", "--prefer-offline", "--no-audit", "--no-fund", "--no-update-notifier"], { cwd: HERE });
}

/**
 * A folder with the files of `app/`, the package's published files, its dependencies and Zod, but no optional peer.
 * The dependencies are links, since installing them would compile SQLite.
 */
export function createProject(): string {
  const project = mkdtempSync(join(tmpdir(), "bylaw-project-"));
  cpSync(join(HERE, "app"), project, { recursive: true });
  writeFileSync(join(project, "package.json"), '{ "type": "module", "dependencies": { "bylaw": "*" } }');
  for (const name of [...manifest.files, "package.json"]) {
    cpSync(name, join(project, "node_modules/bylaw", name), { recursive: true });
  }
  for (const name of [...Object.keys(manifest.dependencies), "zod"]) {
    const link = join(project, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(resolve("node_modules", name), link);
  }
  return project;
}
