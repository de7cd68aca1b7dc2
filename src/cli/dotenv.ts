import { parseEnv } from "node:util";
import { readText } from "../agent-file/read.ts";

/** Variables that are already set win. `process.loadEnvFile` would take a byte order mark for part of a name. */
export async function loadDotenv(path: string): Promise<void> {
  for (const [name, value] of Object.entries(parseEnv(await readText(path)))) process.env[name] ??= value;
}
