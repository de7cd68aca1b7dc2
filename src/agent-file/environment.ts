// Expands `${NAME}` and `${NAME:-default}` in an agent file. `$${NAME}` gives a literal `${NAME}`.
import type { Fault, Path } from "../base/errors.ts";
import { isObject, tryParse } from "../base/json.ts";
import { abbreviate } from "../base/text.ts";

type Expansion = {
  value: Record<string, unknown>;
  /** Variables with no value. Each is left as it was written. */
  unset: Fault[];
  /** Replaces variables' values, which may be secret, with their names. */
  redact(message: string): string;
};

const VARIABLE = /\$(\$?)\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
/** Shorter values are unlikely to be secrets, and redacting them would garble a message. */
const SHORTEST_SECRET = 6;

export function expandEnvironment(data: Record<string, unknown>): Expansion {
  const unset: Fault[] = [];
  const written = new Map<string, string>();

  function expandText(text: string, path: Path): unknown {
    const expanded = text.replace(VARIABLE, (match, escaped: string, name: string, fallback?: string, offset = 0) => {
      if (escaped) return match.slice(1);
      const value = process.env[name];
      if (value) written.set(value, `\${${name}}`);
      else if (fallback === undefined)
        unset.push({ path, offset, message: `${name} is not set. Export it, or add it to .env.` });
      return value || (fallback ?? match);
    });
    if (expanded === text) return text;
    // Faults quote the first 40 characters of a value, which may end in the middle of a secret.
    written.set(abbreviate(expanded, 40), abbreviate(text, 40));
    return takesNumbers(path) ? (tryParse(expanded) ?? expanded) : expanded;
  }

  function expand(value: unknown, path: Path): unknown {
    if (isExpression(path)) return value;
    if (typeof value === "string") return expandText(value, path);
    if (Array.isArray(value)) return value.map((item, i) => expand(item, [...path, i]));
    return isObject(value) ? expandFields(value, path) : value;
  }

  function expandFields(fields: Record<string, unknown>, path: Path): Record<string, unknown> {
    return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, expand(value, [...path, key])]));
  }

  const value = expandFields(data, []);
  const secrets = [...written]
    .filter(([secret]) => secret.length >= SHORTEST_SECRET)
    .sort(([a], [b]) => b.length - a.length);
  const redact = (message: string): string =>
    secrets.reduce((text, [secret, name]) => text.split(secret).join(name), message);
  return { value, unset, redact };
}

/** The environment must not be able to rewrite a rule. */
function isExpression([section, , key]: Path): boolean {
  if (section === "rules") return ["when", "require", "limit", "each", "with"].includes(String(key));
  return section === "let" || section === "outputFrom";
}

function takesNumbers(path: Path): boolean {
  return path.length === 2 && ["limits", "settings", "reviewerSettings"].includes(path[0] as string);
}
