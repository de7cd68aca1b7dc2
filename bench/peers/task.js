// The one tool that every contender is given, and what a run that really did the work must answer.
export const PIECE = "twenty bytes of text";
export const INSTRUCTIONS = "Use the tool, then answer.";
export const DESCRIPTION = "Does some work";
export const MAX_STEPS = 1000;

export const SCHEMA = {
  type: "object",
  properties: { n: { type: "number" }, text: { type: "string" }, ms: { type: "number" } },
  required: ["n", "text", "ms"],
  additionalProperties: false,
};

export const zodSchema = (z) => z.object({ n: z.number(), text: z.string(), ms: z.number() });

const resultOf = (n, length) => `result ${n} of ${length} `.padEnd(1024, "x");

export async function work({ n, text, ms }) {
  if (ms > 0) await new Promise((resolve) => setTimeout(resolve, ms));
  return resultOf(n, text.length);
}

/** The server's answer tells of every result that it was sent. */
export const answerOf = (results) => `Got ${results.map((result) => `${result.slice(0, 24)}${result.length}`).join()}`;

export function expectedAnswer({ kind, size }) {
  const count = { steps: size - 1, text: 0, arguments: 1, staggered: size }[kind];
  const results = Array.from({ length: count }, (_, n) => resultOf(n, kind === "arguments" ? size * PIECE.length : 0));
  return (kind === "text" ? PIECE.repeat(size) : "") + answerOf(results);
}
