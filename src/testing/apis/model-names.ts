// Which models a server has. No list of them stays complete, so only the names that cannot be right are refused.
import { editDistance } from "../../base/text.ts";
import type { Incoming } from "./api.ts";

const NOT_FOUND = { status: 404, code: "model_not_found" };

/** The words of a vendor's model names, by the word that starts them. */
const WORDS = new Map([
  ["claude", ["opus", "sonnet", "haiku", "fable", "mythos", "latest"]],
  ["gpt", ["mini", "nano", "pro", "turbo", "codex", "chat", "latest", "preview", "sol", "luna", "terra", "astra"]],
]);

/** For an API that other vendors also serve, under any names. Refuses OpenAI's and Anthropic's with one letter wrong. */
export function refuseMisspeltModel({ body }: Incoming, status = NOT_FOUND.status): void {
  const [first = "", ...rest] = body.at("model").text().split("-");
  const known = WORDS.get(first) ?? [];
  for (const word of rest.filter((each) => !known.includes(each))) {
    const meant = known.find((each) => editDistance(word, each) === 1);
    if (meant) body.at("model").refuse(`does not exist. Did you mean "${meant}"?`, { ...NOT_FOUND, status });
  }
}

/** For a vendor's own API. It has the models of these families, and the one that the server was started for. */
export function requireModelFamily({ body, served }: Incoming, families: RegExp, status = NOT_FOUND.status): void {
  const model = body.at("model");
  if (model.text() !== served && !families.test(model.text()))
    model.refuse("does not exist.", { ...NOT_FOUND, status });
}
