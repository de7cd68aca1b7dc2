// Installs the pinned clients, unless that has been done for these pins. The suite runs this first. It needs no
// package of the project's, so `node test/clients/install.js` can run beside `npm ci`.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const HERE = import.meta.dirname;
const VENV = join(HERE, "../../.cache/clients/venv");

export const PYTHON = join(VENV, "bin/python");
export const NODE_MODULES = join(HERE, "node_modules");

const run = (command, ...args) => execFileSync(command, args, { cwd: HERE, stdio: "inherit" });

/** `folder` keeps a copy of the pins that it was installed from. */
function keepCurrent(folder, pinsFile, install) {
  const pins = readFileSync(join(HERE, pinsFile), "utf8");
  const copy = join(folder, ".pins");
  if (existsSync(copy) && readFileSync(copy, "utf8") === pins) return;
  console.log(`Installing the clients in ${pinsFile}.`);
  install(pins);
  writeFileSync(copy, pins);
}

export function setup() {
  keepCurrent(NODE_MODULES, "package-lock.json", () => {
    run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error");
  });
  keepCurrent(VENV, "requirements.txt", (pins) => {
    run("python3", "-m", "venv", "--clear", VENV);
    run(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", pins.match(/^uv==\S+/m)[0]);
    run(PYTHON, "-m", "uv", "pip", "sync", "--quiet", "--python", PYTHON, "requirements.txt");
  });
}

if (process.argv[1] === import.meta.filename) setup();
