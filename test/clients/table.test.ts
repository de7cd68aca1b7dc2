// After a change to the list of clients or to a pin, `npx vitest run --project clients table -u` rewrites the table.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLIENTS, type Client } from "./clients.ts";
import manifest from "./package.json" with { type: "json" };

const PAGE = join(import.meta.dirname, "../../docs/clients.md");

const requirements = readFileSync(join(import.meta.dirname, "requirements.txt"), "utf8");
const PYPI = new Map([...requirements.matchAll(/^(\S+)==(\S+)/gm)].map(([, name, version]) => [name, version]));
const NPM = new Map(Object.entries(manifest.dependencies));

function rowOf({ name, packages, api, set, modes }: Client): string {
  const [names, pins] = "npm" in packages ? [packages.npm, NPM] : [packages.pypi, PYPI];
  const versions = names.map((each) => `\`${each}\` ${pins.get(each) ?? expect.fail(`${each} is not pinned.`)}`);
  return `| ${[name, versions.join(", "), api, set, modes.join(", ")].join(" | ")} |\n`;
}

test("the docs list the clients that the suite runs, at their pinned versions", async () => {
  const head = "| Client | Version | API | What to set | Replies |\n|---|---|---|---|---|\n";
  const [before, after] = readFileSync(PAGE, "utf8").split(/^\| Client \| Version \|.*\n(?:\|.*\n)*/m);
  await expect(before + head + CLIENTS.map(rowOf).join("") + after).toMatchFileSnapshot(PAGE);
});
