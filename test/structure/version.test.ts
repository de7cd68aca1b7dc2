import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { VERSION } from "../../src/base/version.ts";

test("the version in the source is the package's", () => {
  expect(VERSION).toBe(manifest.version);
});
