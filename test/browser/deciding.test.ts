import { join } from "node:path";
import { sqlite } from "bylaw/sqlite";
import { decisionTests } from "./deciding/suite.ts";

decisionTests(async (folder) => {
  const db = join(folder, "runs.db");
  return { db, open: () => sqlite(db), servers: 1 };
});
