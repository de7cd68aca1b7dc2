// What is promised besides types. After adding to it, run: npx vitest run --update test/structure/surface
import { expect, test } from "vitest";
import { createProgram } from "../../src/cli/program.ts";
import { OPENAPI } from "../../src/server/runs/openapi.ts";

const lines = (list) => `${list.join("\n")}\n`;

test("commands and flags are as reported", async () => {
  const usages = createProgram(() => {}).commands.flatMap((command) => [
    `bylaw ${command.name()} ${command.usage()}`,
    ...command.options.map(({ flags, defaultValue }) => `  ${flags}${defaultValue ? ` = ${defaultValue}` : ""}`),
  ]);
  await expect(lines(usages)).toMatchFileSnapshot("../../api/commands.txt");
});

test("routes are as reported", async () => {
  const routes = Object.entries(OPENAPI.paths).flatMap(([path, methods]) =>
    Object.entries(methods)
      .filter(([, operation]) => operation.responses)
      .map(([method, { responses }]) => `${method.toUpperCase()} ${path} -> ${Object.keys(responses).join(" ")}`),
  );
  await expect(lines(routes)).toMatchFileSnapshot("../../api/routes.txt");
});
