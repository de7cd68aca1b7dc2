import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";

const root = realpathSync(mkdtempSync(join(tmpdir(), "bylaw-")));
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** A new folder with these files in it, far from any node_modules. */
export function folderWith(files: Record<string, string | Uint8Array> = {}): string {
  const folder = mkdtempSync(join(root, "project-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export const TOOLS = `import { tool } from "bylaw";
const input = { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] };
export default {
  balance: tool({ description: "The balance", readOnly: true, run: (): number => 70 }),
  pay: tool({ description: "Pay", input, run: ({ amount }) => ({ paid: amount }) }),
};
`;
