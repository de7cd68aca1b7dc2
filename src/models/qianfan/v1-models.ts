export type V1Model = {
  /** The last segment of the URL. */
  endpoint: string;
  /** Without `functions`, calls are written as text. */
  functions: boolean;
  toolChoice: boolean;
  /** The limit on input, where it is known. */
  tokens?: number;
};

const ENDPOINTS = new Map([
  ["ernie-3.5-8k", "completions"],
  ["ernie-bot", "completions"],
  ["ernie-4.0-8k", "completions_pro"],
  ["ernie-bot-4", "completions_pro"],
  ["ernie-functions-8k", "ernie-func-8k"],
  ["ernie-function-8k", "ernie-func-8k"],
  ["ernie-speed-8k", "ernie_speed"],
]);

const INPUT_TOKENS: readonly [RegExp, number][] = [
  [/-128k/, 126_976],
  [/^completions|^ernie-[34]\.\d.*-8k/, 5120],
  [/^ernie-(func|tiny)-8k/, 6144],
  [/^ernie_speed|^ernie-lite-8k/, 7168],
];

/** Most endpoints are the model's name in lower case, so `name` may also be an endpoint. */
export function v1Model(name: string): V1Model {
  const endpoint = ENDPOINTS.get(name.toLowerCase()) ?? name.toLowerCase();
  const toolChoice = endpoint === "completions" || endpoint.startsWith("ernie-3.5-");
  const tokens = INPUT_TOKENS.find(([pattern]) => pattern.test(endpoint))?.[1];
  return { endpoint, functions: toolChoice || endpoint === "completions_pro", toolChoice, tokens };
}
