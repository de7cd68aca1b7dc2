// Finds an AI SDK provider package in the user's project, and loads it.
import { resolve, sep } from "node:path";
import { DefinitionError, messageOf, type Path } from "../../base/errors.ts";
import { loadResolver } from "../../base/packages.cjs";
import { IS_WORKERD } from "../../base/runtime.ts";
import { packageOf, suggestPackage } from "./names.ts";

/** A package's `create...` function, such as `createAzure`. */
export type Factory = (settings: object) => unknown;

/** The URL that `import(specifier)` would load in `folder`. Throws a `DefinitionError` at `path` if there is none. */
export function findPackage(specifier: string, folder: string, path: Path): string {
  if (IS_WORKERD) {
    const message = `workerd cannot load a package by name. Import ${specifier}, and pass its model to agent().`;
    throw new DefinitionError([{ path, message }]);
  }
  const { resolveModuleURL } = loadResolver();
  const find = (id: string) => resolveModuleURL(id, { from: resolve(folder) + sep, try: true, cache: false });
  const url = find(specifier);
  if (url) return url;

  const name = packageOf(specifier);
  const message = find(name)
    ? `${name} has no subpath "${specifier.slice(name.length)}". The model's name goes after the colon.`
    : `${name} is not installed in ${resolve(folder)}.${suggestPackage(name) || ` Run there: npm install ${name}`}`;
  throw new DefinitionError([{ path, message }]);
}

/** Imports the package at `url`. Throws a `DefinitionError` at `path` unless it is a provider. */
export async function loadFactory(specifier: string, url: string, path: Path): Promise<Factory> {
  const fault = (problem: string) => new DefinitionError([{ path, message: `${specifier} ${problem}` }]);
  const exports: Record<string, unknown> = await import(/* @vite-ignore */ /* webpackIgnore: true */ url).catch(
    (error) => {
      throw fault(`did not load: ${messageOf(error).split("\n")[0]}`);
    },
  );
  const names = Object.keys(exports).filter((name) => /^create[A-Z]/.test(name) && typeof exports[name] === "function");
  // A package may export helpers too. Its factory is then the one named after it, as `createAcme` is in `acme-provider`.
  const letters = specifier.replace(/[\W_]/g, "").toLowerCase();
  const namesakes = names.filter((name) => letters.includes(name.slice("create".length).toLowerCase()));
  const [factory, ...others] = new Set((namesakes.length > 0 ? namesakes : names).map((name) => exports[name]));
  if (!factory) throw fault('is not an AI SDK provider: it exports no function such as "createAzure".');
  if (others.length === 0) return factory as Factory;
  throw fault(`has several providers (${names.join(", ")}). Create the model in code, and pass it to agent().`);
}
