// Runs the official JSON Schema Test Suite on schemas read as a server's are: npm run conformance:schemas -- FOLDER
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isObject, type Json } from "../src/base/json.ts";
import { thirdParty } from "../src/tools/json-schema/third-party.ts";
import { compileSchema } from "../src/tools/schema.ts";

type Group = { description: string; schema: Json; tests: { description: string; data: Json; valid: boolean }[] };

const DRAFTS = {
  draft4: "http://json-schema.org/draft-04/schema#",
  draft7: "http://json-schema.org/draft-07/schema#",
  "draft2019-09": "https://json-schema.org/draft/2019-09/schema",
  "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
};

/** The groups whose schema needs another document, which is never fetched. At least one test in each must fail. */
const EXCEPTIONS = [
  "definitions.json: validate definition against metaschema",
  "defs.json: validate definition against metaschema",
  "ref.json: remote ref, containing refs itself",
  "vocabulary.json: schema that uses custom metaschema with with no validation vocabulary",
  "dynamicRef.json: strict-tree schema, guards against misspelled properties",
  "dynamicRef.json: tests for implementation dynamic anchor and reference link",
  "dynamicRef.json: $ref and $dynamicAnchor are independent of order - $defs first",
  "dynamicRef.json: $ref and $dynamicAnchor are independent of order - $ref first",
  "dynamicRef.json: $ref to $dynamicRef finds detached $dynamicAnchor",
];

const [folder] = process.argv.slice(2);
if (!folder) throw new Error("Give the folder of the suite, which holds tests/draft7 and the others.");

const unused = new Set(EXCEPTIONS);
for (const [draft, $schema] of Object.entries(DRAFTS)) {
  const count = { passed: 0, excepted: 0, failed: 0 };
  for (const file of readdirSync(join(folder, "tests", draft)).filter((name) => name.endsWith(".json"))) {
    const groups: Group[] = JSON.parse(readFileSync(join(folder, "tests", draft, file), "utf8"));
    for (const { description, schema, tests } of groups) {
      const group = `${file}: ${description}`;
      const compiled = compileSchema(
        thirdParty(isObject(schema) ? { $schema, ...schema } : schema, "server"),
        [],
        "answer",
      );
      for (const test of tests) {
        const isRight = "value" in (await compiled.validate(test.data)) === test.valid;
        const outcome = isRight ? "passed" : EXCEPTIONS.includes(group) ? "excepted" : "failed";
        count[outcome]++;
        if (isRight) continue;
        unused.delete(group);
        console.log(`  ${outcome}: ${draft}/${group}: ${test.description}. ${compiled.faults?.[0]?.message ?? ""}`);
      }
    }
  }
  console.log(`${draft}: ${count.passed} passed, ${count.excepted} listed exceptions, ${count.failed} failed`);
  if (count.failed > 0 || count.passed === 0) process.exitCode = 1;
}
for (const group of unused) console.log(`No longer an exception: ${group}`);
if (unused.size > 0) process.exitCode = 1;
