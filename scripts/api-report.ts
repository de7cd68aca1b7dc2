// Compares the built package's types with api/bylaw.api.md. With --update, it writes that file.
import { mkdirSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { Extractor, ExtractorConfig, ExtractorLogLevel } from "@microsoft/api-extractor";
import manifest from "../package.json" with { type: "json" };

const SCRATCH = resolve(".cache/api");

/** The extractor takes one entry point, so each subpath becomes a namespace. */
function writeEntryPoint(): string {
  const lines = Object.entries(manifest.exports)
    .filter(([, file]) => file.endsWith(".js"))
    .map(([subpath, file]) => {
      const alias = subpath === "." ? "" : `as ${subpath.slice(2).replaceAll("-", "_")} `;
      return `export * ${alias}from "../../${file}";\n`;
    });
  mkdirSync(SCRATCH, { recursive: true });
  writeFileSync(`${SCRATCH}/index.d.ts`, lines.join(""));
  return `${SCRATCH}/index.d.ts`;
}

const entryPoint = writeEntryPoint();
const config = ExtractorConfig.prepare({
  configObjectFullPath: undefined,
  packageJsonFullPath: resolve("package.json"),
  configObject: {
    projectFolder: resolve("."),
    mainEntryPointFilePath: entryPoint,
    newlineKind: "lf",
    compiler: {
      overrideTsconfig: { compilerOptions: { module: "nodenext", strict: true, types: ["node"] }, files: [entryPoint] },
    },
    apiReport: {
      enabled: true,
      reportFileName: "bylaw",
      reportFolder: resolve("api"),
      reportTempFolder: SCRATCH,
      includeForgottenExports: true,
    },
    messages: { extractorMessageReporting: { default: { logLevel: ExtractorLogLevel.None } } },
  },
});

const localBuild = process.argv.includes("--update");
if (!Extractor.invoke(config, { localBuild, printApiReportDiff: true }).succeeded) {
  console.error("The public API has changed. If that breaks no program, run: npm run api -- --update");
  process.exitCode = 1;
}
