import type { Dialect } from "../sql/database.ts";

export const POSTGRES: Dialect = {
  serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
  clustered: "",
  // The words come cut and folded, so they pass no parser or dictionary, and the server's language settings do not matter.
  wordsTable: `
    CREATE TABLE bylaw_words (run BIGINT PRIMARY KEY REFERENCES bylaw_runs ON DELETE CASCADE, words TSVECTOR NOT NULL);
    CREATE INDEX bylaw_words_by_word ON bylaw_words USING gin (words);`,
  wordsOf: (run) => `SELECT array_to_string(tsvector_to_array(words), ' ') FROM bylaw_words WHERE run = ${run}`,
  runsWith(terms, params) {
    const query = terms.map(({ word, isPrefix, pieces }) => {
      const term = isPrefix ? `'${word}':*` : `'${word}'`;
      return pieces.length === 0 ? term : `(${term} | ${pieces.map((piece) => `'${piece}'`).join(" & ")})`;
    });
    return { table: "bylaw_words", id: "run", test: `words @@ ${params.add(query.join(" & "))}::tsquery` };
  },
  runsIn(lists, tests, order) {
    const memberships = lists.map(({ table, id, test }) =>
      table === "bylaw_runs" ? test : `r.id IN (SELECT ${id} FROM ${table} WHERE ${test})`,
    );
    return `FROM bylaw_runs r WHERE ${[...memberships, ...tests].join(" AND ")} ORDER BY r.id ${order}`;
  },
};
