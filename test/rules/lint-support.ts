import { formatPath } from "../../src/base/errors.ts";
import { compilePolicy } from "../../src/check/policy.ts";
import { lintRules } from "../../src/rules/lint/index.ts";

/** The warnings that `bylaw check` gives, without a process for each. */
export function warningsOf(options: object): { place: string; message: string }[] {
  const { tools, rules } = compilePolicy(options);
  return lintRules(options, tools, rules).map(({ path, message }) => ({ place: formatPath(path), message }));
}
