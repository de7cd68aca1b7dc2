export type V1Model = {
  /** The last segment of the URL. */
  endpoint: string;
  /** Without `functions`, calls are written as text. */
  functions: boolean;
  toolChoice: boolean;
  /** The limit on input, where it is known. */
  tokens?: number;
};

/** Each endpoint that is not its model's name in lower case, with the names that lead to it. */
const NAMES: Record<string, readonly string[]> = {
  completions: ["ernie-3.5-8k", "ernie 3.5", "ernie-bot"],
  completions_pro: ["ernie-4.0-8k", "ernie-bot-4"],
  completions_adv_pro: ["ernie-4.0-8k-preview-0518"],
  "ernie-3.5-8k-preview": ["ernie-3.5-preview"],
  "ernie-4.0-8k-preview": ["ernie-4.0-preview"],
  ernie_speed: ["ernie-speed-8k", "ernie-speed", "ernie speed"],
  "eb-instant": ["ernie-lite-8k-0922", "ernie-bot-turbo"],
  "ernie-lite-8k": ["ernie-lite-8k-0308"],
  "ernie-func-8k": ["ernie-function-8k", "ernie-functions-8k"],
  "ernie-char-8k": ["ernie-character-8k"],
  "ernie-char-fiction-8k": ["ernie-character-fiction-8k"],
  ai_apaas: ["ernie speed-appbuilder", "eb-turbo-appbuilder", "ernie-bot-turbo-ai"],
  ai_apaas_lite: ["ernie-lite-appbuilder-8k-0614"],
  bloomz_7b1: ["bloomz-7b"],
  llama_2_7b: ["llama-2-7b-chat"],
  llama_2_13b: ["llama-2-13b-chat"],
  llama_2_70b: ["llama-2-70b-chat"],
  llama_3_8b: ["meta-llama-3-8b"],
  llama_3_70b: ["meta-llama-3-70b"],
  qianfan_bloomz_7b_compressed: ["qianfan-bloomz-7b-compressed"],
  qianfan_chinese_llama_2_7b: ["qianfan-chinese-llama-2-7b"],
  qianfan_chinese_llama_2_13b: ["qianfan-chinese-llama-2-13b"],
  qianfan_chinese_llama_2_70b: ["qianfan-chinese-llama-2-70b"],
  chatglm2_6b_32k: ["chatglm2-6b-32k"],
  aquilachat_7b: ["aquilachat-7b"],
  xuanyuan_70b_chat: ["xuanyuan-70b-chat-4bit"],
  yi_34b_chat: ["yi-34b-chat"],
  mixtral_8x7b_instruct: ["mixtral-8x7b-instruct"],
  gemma_7b_it: ["gemma-7b-it"],
};

const TAKES_TOOL_CHOICE = /^(completions|ernie-3\.5-.+|qianfan-dynamic-8k)$/;
const TAKES_ONLY_FUNCTIONS = /^(completions(_adv)?_pro|ernie-4\.0-8k-(0104|0329|preview))$/;

/** By endpoint. The first match applies. */
const INPUT_TOKENS: readonly [RegExp, number][] = [
  [/-128k/, 126_976],
  [/^ernie-3\.5-8k-0329/, 2048],
  [/^completions|^ernie-[34]\.\d.*-8k|^qianfan-dynamic-8k/, 5120],
  [/^ernie_speed|^ernie-lite-(8k|v)|^eb-instant|^ai_apaas/, 7168],
  [/^ernie-(func|tiny|novel|char(-fiction)?|(lite|speed)-pro)-8k/, 6144],
];

/** Most endpoints are the model's name in lower case, so `name` may also be an endpoint. */
export function v1Model(name: string): V1Model {
  const lower = name.toLowerCase();
  const endpoint = Object.entries(NAMES).find(([, names]) => names.includes(lower))?.[0] ?? lower;
  const toolChoice = TAKES_TOOL_CHOICE.test(endpoint);
  const tokens = INPUT_TOKENS.find(([pattern]) => pattern.test(endpoint))?.[1];
  return { endpoint, functions: toolChoice || TAKES_ONLY_FUNCTIONS.test(endpoint), toolChoice, tokens };
}
