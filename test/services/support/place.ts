import { postgres } from "bylaw/postgres";
import { ageing, type Place } from "../../stores/support/place.ts";
import { scratch } from "../../stores/support/scratch.ts";
import { type PostgresServer, sql } from "./postgres.ts";

export async function postgresPlace(server: PostgresServer): Promise<Place> {
  const db = await server.createDatabase();
  return { db, ledger: scratch("ledger"), open: () => postgres(db), age: (ms) => sql(db, ageing(ms)) };
}
