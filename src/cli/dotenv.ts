import { readText } from "../agent-file/read.ts";

/** Variables that are already set win. Node 20's own parser loses the variable after an indented or blank-looking line. */
export async function loadDotenv(path: string): Promise<void> {
  const { parse } = await import("dotenv");
  for (const [name, value] of Object.entries(parse(await readText(path)))) process.env[name] ??= value;
}
