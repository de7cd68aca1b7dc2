import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { tool } from "bylaw";
import { z } from "zod";

const notes = fileURLToPath(new URL("notes", import.meta.url));

export default {
  // No rule can know that a file is missing at the moment of writing. The "wx" flag has the file system check it.
  create_file: tool({
    description: "Make a new file at the top of the folder. Fails if there is one of that name.",
    input: z.object({ name: z.string().regex(/^[^/\\]+$/), content: z.string() }),
    async run({ name, content }) {
      await writeFile(join(notes, name), content, { flag: "wx" });
      return `Created ${name}.`;
    },
  }),
};
