// Each way to build and start the program in `app/`.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { builtinModules } from "node:module";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { bin } from "./install.ts";

type Variables = Readonly<Record<string, string>>;

/** `empty` is a folder with no node_modules in it or above it. */
export type Place = { project: string; empty: string; env: Variables };

export type Running = {
  /** By the name of the socket. */
  urls: Record<string, string>;
  /** Resolves to the exit code. */
  stop(): Promise<number | null>;
};

export type Target = { name: string; kind: "process" | "worker"; start(place: Place): Promise<Running> };

export const BUN = [bin("bun"), "--no-install"];
export const DENO = [bin("deno"), "run", "--no-lock", "--cached-only"];

export const TARGETS: Target[] = [
  esbuild("esm", "--minify"),
  esbuild("cjs"),
  viteSsr(),
  installed("Bun", BUN),
  installed("Deno", [...DENO, "--allow-net=127.0.0.1", "--allow-env", "--allow-read"]),
  // The first date at which workerd has every module that is imported. For earlier ones, Wrangler adds polyfills.
  workerd("2025-10-01"),
  workerd("2026-12-01"),
];

/** No real keys, no update checks and no telemetry. */
export function environment({ empty, env }: Place): Variables {
  const quiet = { NO_COLOR: "1", DO_NOT_TRACK: "1", DENO_NO_UPDATE_CHECK: "1" };
  return { PATH: process.env.PATH ?? "", HOME: empty, ...quiet, ...env };
}

/** Runs a bundler, which must have no warning to give. */
async function bundle(place: Place, command: string, args: string[]): Promise<void> {
  const { stderr } = await promisify(execFile)(command, args, { cwd: place.project, env: environment(place) });
  if (stderr) throw new Error(stderr);
}

function esbuild(format: "esm" | "cjs", ...flags: string[]): Target {
  return {
    name: ["esbuild", format, ...flags].join(" "),
    kind: "process",
    async start(place) {
      const file = join(place.empty, format === "esm" ? "main.mjs" : "main.cjs");
      const options = ["--bundle", "--platform=node", `--format=${format}`, "--log-level=warning", ...flags];
      await bundle(place, bin("esbuild"), ["main.js", ...options, `--outfile=${file}`]);
      return launch([process.execPath, file], place.empty, place);
    },
  };
}

function viteSsr(): Target {
  return {
    name: "Vite SSR",
    kind: "process",
    async start(place) {
      const config = { logLevel: "warn", ssr: { noExternal: true }, build: { ssr: "main.js", outDir: place.empty } };
      writeFileSync(join(place.project, "vite.config.js"), `export default ${JSON.stringify(config)};`);
      await bundle(place, resolve("node_modules/.bin/vite"), ["build", "--emptyOutDir"]);
      writeFileSync(join(place.empty, "package.json"), '{ "type": "module" }');
      return launch([process.execPath, "main.js"], place.empty, place);
    },
  };
}

function installed(name: string, command: string[]): Target {
  return { name, kind: "process", start: (place) => launch([...command, "main.js"], place.project, place) };
}

/** Bundles with Wrangler's settings. Wrangler itself needs a newer Node than Bylaw does. */
function workerd(date: string): Target {
  return {
    name: `workerd at ${date}`,
    kind: "worker",
    async start(place) {
      await bundle(place, bin("esbuild"), [
        ...["worker.js", "--bundle", "--format=esm", "--target=es2024", "--keep-names", "--log-level=warning"],
        "--conditions=workerd,worker,browser",
        ...["node:*", ...builtinModules].map((name) => `--external:${name}`),
        `--outfile=${join(place.empty, "worker.js")}`,
      ]);
      writeFileSync(join(place.empty, "config.capnp"), workerdConfig(date, place.env));
      return launch([bin("workerd"), "serve", "config.capnp", "--control-fd=1"], place.empty, place, "worker");
    },
  };
}

function workerdConfig(date: string, env: Variables): string {
  const bindings = Object.entries(env).map(([name, text]) => `(name = "${name}", text = "${text}")`);
  return `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [
        (name = "main", worker = (
          modules = [(name = "worker.js", esModule = embed "worker.js")],
          compatibilityDate = "${date}",
          compatibilityFlags = ["nodejs_compat"],
          bindings = [${bindings}],
        )),
        (name = "internet", network = (allow = ["local"])),
      ],
      sockets = [(name = "actions", address = "127.0.0.1:0", http = (), service = "main")],
    );`;
}

/** Waits until the program has printed the port of each socket. All but a worker must stop by themselves. */
async function launch([command, ...args]: string[], cwd: string, place: Place, kind?: "worker"): Promise<Running> {
  const child = spawn(command, args, { cwd, env: environment(place) });
  const exited = once(child, "close");
  let errors = "";
  child.stderr.on("data", (text) => (errors += text));

  async function stop(): Promise<number | null> {
    child.stdin.end();
    const timer = setTimeout(() => child.kill("SIGKILL"), kind === "worker" ? 0 : 20_000);
    const [code] = await exited;
    clearTimeout(timer);
    return code;
  }

  const urls: Record<string, string> = {};
  for await (const line of createInterface(child.stdout)) {
    const { socket, port } = JSON.parse(line);
    urls[socket] = `http://127.0.0.1:${port}`;
    if (urls.actions && (urls.server || kind === "worker")) return { urls, stop };
  }
  await exited;
  throw new Error(`The program did not start.\n${errors.slice(-4000)}`);
}
