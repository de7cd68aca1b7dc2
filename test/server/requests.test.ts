// Requests are checked against the schemas that the OpenAPI document is made from.
import { expect, test } from "vitest";
import { serveBank, TOKENS } from "./support.ts";

test.each([
  ["/api/runs", [], "The body must be an object, not a list."],
  ["/api/runs", { inptu: "Pay." }, 'inptu: unknown option. Did you mean "input"?\n"input" is required.'],
  ["/api/runs", { input: "Pay.", wait: 1 }, "wait: must be true or false, not 1."],
  ["/api/runs", { input: "Pay.", thread: "" }, 'thread: must be a name of 1 to 400 characters, not "".'],
  ["/api/chat", { id: 7 }, "id: must be a name of 1 to 400 characters, not 7."],
  ["/api/runs?limit=1001", undefined, 'limit: must be a whole number from 1 to 1000, not "1001".'],
  ["/api/rules?runs=1.5", undefined, 'runs: must be a whole number from 1 to 1000, not "1.5".'],
])("%s with %j is refused", async (path, sent, message) => {
  const { get, post } = await serveBank([]);
  const { status, body } = await (sent ? post(path, sent) : get(path));
  expect([status, body.error]).toEqual([400, { code: "invalid_argument", message }]);
});

test("a caller who sets an operator's field is told so, whatever its value", async () => {
  const served = await serveBank([], {}, { tokens: TOKENS });
  const request = { input: "Pay.", principles: 7 };
  expect((await served.as("ada").post("/api/runs", request)).status).toBe(403);
  expect((await served.as("olga").post("/api/runs", request)).status).toBe(400);
});
