import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { expect, test } from "vitest";

/** The rows of the table of folders in the docs, from the top. */
const [FOLDERS] = readFileSync("docs/architecture.md", "utf8").match(/^## Folders.*?^## /ms);
const ROWS = [...FOLDERS.matchAll(/^\| (`[a-z-]+`(?:, `[a-z-]+`)*) \|/gm)].map(([, names]) =>
  names.replaceAll("`", "").split(", "),
);
const rowOf = (folder) => ROWS.findIndex((row) => row.includes(folder));
/** The main entry point stands with the loop, which it exports. */
const folderOf = (path) => (path === "index.ts" ? "run" : path.split(sep)[0]);

const sources = readdirSync("src", { recursive: true }).filter((path) => path.endsWith(".ts") && path.includes(sep));

test("every folder has a row", () => {
  expect(ROWS.flat().toSorted()).toEqual([...new Set(sources.map(folderOf))].toSorted());
});

test("a folder imports only from rows below its own", () => {
  const crossings = sources.flatMap((path) =>
    [...readFileSync(join("src", path), "utf8").matchAll(/(?:from |import ?\(?)"(\.[^"]+\.ts)"/g)]
      .map(([, specifier]) => ({ path, from: folderOf(path), to: folderOf(join(dirname(path), specifier)) }))
      .filter(({ from, to }) => from !== to),
  );
  expect(crossings.length).toBeGreaterThan(100);
  expect(crossings.filter(({ from, to }) => rowOf(to) <= rowOf(from))).toEqual([]);
});

test("no files import each other in a circle, even for types", () => {
  const imports = new Map(
    sources.map((path) => {
      const specifiers = [...readFileSync(join("src", path), "utf8").matchAll(/from "(\.[^"]+\.ts)"/g)];
      return [path, specifiers.map(([, specifier]) => join(dirname(path), specifier))];
    }),
  );
  const isInCircle = (path) => {
    const reached = new Set(imports.get(path));
    for (const each of reached) for (const next of imports.get(each) ?? []) reached.add(next);
    return reached.has(path);
  };
  expect(sources.filter(isInCircle)).toEqual([]);
});

test.each(["bylaw", "bylaw/policy"])("import %j loads only two small packages", (entry) => {
  const hooks = `import { writeSync } from "node:fs";
    export const load = (url, context, next) => (writeSync(1, url + "\\n"), next(url, context));`;
  const program = `import { createRequire, register } from "node:module";
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hooks)}`)});
    await import("${entry}");
    console.log(Object.keys(createRequire(process.execPath).cache).join("\\n"));`;
  const loaded = execFileSync(process.execPath, ["--input-type=module", "--eval", program], { encoding: "utf8" });
  const packages = new Set(loaded.match(/(?<=node_modules[\\/])(@[^\\/]+[\\/])?[^\\/]+/g));
  expect([...packages].toSorted()).toEqual(["@cfworker/json-schema", "eventsource-parser"]);
  expect(loaded).not.toMatch(/dist.(cli|server|temporal|agent-file|stores.(sqlite|postgres)|tools.mcp)/);
});
