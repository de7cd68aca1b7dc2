import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

/** Starts the browser that `BYLAW_CHROMIUM` names, or else the one on PATH. */
export function launch(): Promise<Browser> {
  const { BYLAW_CHROMIUM, PATH = "" } = process.env;
  const onPath = NAMES.flatMap((name) => PATH.split(delimiter).map((folder) => join(folder, name)));
  const executablePath = BYLAW_CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!executablePath) throw new Error("There is no chromium on PATH. Install it, or set BYLAW_CHROMIUM to its path.");
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath, args: [...args, "--disable-sync"] });
}
