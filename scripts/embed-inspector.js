// Writes the built inspector's files into one module, `#inspector`, so that a bundle of the server carries them.
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join, sep } from "node:path";

const ROOT = "dist/web";

// A file that is not text would be damaged, so it fails the build.
const utf8 = new TextDecoder("utf-8", { fatal: true });

const files = readdirSync(ROOT, { recursive: true })
  .filter((path) => statSync(join(ROOT, path)).isFile())
  .map((path) => [`/${path.replaceAll(sep, "/")}`, utf8.decode(readFileSync(join(ROOT, path)))]);

writeFileSync(join(ROOT, "files.js"), `export const files = new Map(${JSON.stringify(files)});\n`);
