// The clients that the suite runs. The table in docs/clients.md is made from this list.

export type Mode = "streamed" | "whole";

export type Client = {
  name: string;
  /** The pinned packages whose versions the table gives. */
  packages: { npm: string[] } | { pypi: string[] };
  api: string;
  /** How the path of its requests ends. */
  route: string;
  /** What a user sets. */
  set: string;
  modes: Mode[];
};

/** A client that a program in this folder drives. */
export type Library = Client & { program: string; job: string };

export type ShopClient = Library & {
  /** Whether it tells the model of a tool that threw. The others leave the exception to their caller. */
  reportsErrors?: boolean;
  /** The tool that takes its final answer, and the field for the text. */
  answersBy?: { tool: string; field: string };
};

const BOTH: Mode[] = ["streamed", "whole"];
const OPENAI = { set: "`OPENAI_BASE_URL`", modes: BOTH };
const CHAT = { ...OPENAI, api: "Chat Completions", route: "/chat/completions" };
const RESPONSES = { ...OPENAI, api: "Responses", route: "/responses" };
const MESSAGES = { api: "Messages", route: "/messages", set: "`ANTHROPIC_BASE_URL`", modes: BOTH };
const QIANFAN = { set: "[Three base URLs](#qianfan)", modes: BOTH };

const python = (file: string, ...pypi: string[]) => ({ program: `python/with_${file}.py`, packages: { pypi } });
const node = (file: string, ...npm: string[]) => ({ program: `node/${file}.js`, packages: { npm } });

const openai = python("openai", "openai");
const agentsPython = { ...python("openai_agents", "openai-agents"), ...RESPONSES, reportsErrors: true };
const agentsNode = { ...node("openai-agents", "@openai/agents"), ...RESPONSES, reportsErrors: true };
const pydanticAi = { ...python("pydantic_ai", "pydantic-ai-slim"), reportsErrors: true };
const qianfan = { ...python("qianfan", "qianfan"), ...QIANFAN };

/** Each of these has the shop's tools, and holds the same conversation. */
export const SHOP_CLIENTS: ShopClient[] = [
  { name: "OpenAI SDK", ...openai, ...CHAT, job: "chat_completions" },
  { name: "OpenAI SDK, with `previous_response_id`", ...openai, ...RESPONSES, job: "responses" },
  {
    name: "Anthropic SDK's tool runner",
    ...python("anthropic", "anthropic"),
    ...MESSAGES,
    job: "chat",
    reportsErrors: true,
  },
  { name: "OpenAI Agents for Python", ...agentsPython, job: "chat" },
  { name: "OpenAI Agents for Python, with `previous_response_id`", ...agentsPython, job: "chat_by_id" },
  { name: "OpenAI Agents for JavaScript", ...agentsNode, job: "chat" },
  { name: "OpenAI Agents for JavaScript, with `previousResponseId`", ...agentsNode, job: "chat_by_id" },
  {
    name: "AI SDK, OpenAI provider",
    ...node("ai", "ai", "@ai-sdk/openai"),
    ...RESPONSES,
    job: "openai",
    reportsErrors: true,
  },
  {
    name: "AI SDK, Anthropic provider",
    ...node("ai", "ai", "@ai-sdk/anthropic"),
    ...MESSAGES,
    job: "anthropic",
    reportsErrors: true,
  },
  { name: "Pydantic AI", ...pydanticAi, ...RESPONSES, job: "chat" },
  { name: "Pydantic AI, `openai-chat:`", ...pydanticAi, ...CHAT, job: "chat_completions" },
  {
    name: "Pydantic AI, with typed output",
    ...pydanticAi,
    ...RESPONSES,
    job: "typed",
    answersBy: { tool: "final_result", field: "text" },
  },
  {
    name: "smolagents' `ToolCallingAgent`",
    ...python("smolagents", "smolagents"),
    ...CHAT,
    job: "chat",
    reportsErrors: true,
    answersBy: { tool: "final_answer", field: "answer" },
  },
  { name: "LangChain, `ChatOpenAI`", ...python("langchain", "langchain", "langchain-openai"), ...CHAT, job: "openai" },
  {
    name: "LangChain, `ChatAnthropic`",
    ...python("langchain", "langchain", "langchain-anthropic"),
    ...MESSAGES,
    job: "anthropic",
  },
  {
    name: "Qianfan SDK, `ERNIE-3.5-8K`",
    ...qianfan,
    api: "Qianfan v1",
    route: "/chat/completions",
    job: "v1_functions",
  },
  {
    name: "Qianfan SDK, `ERNIE-Functions-8K`",
    ...qianfan,
    api: "Qianfan v1",
    route: "/chat/ernie-func-8k",
    job: "v1_text",
  },
  { name: 'Qianfan SDK, `version="2"`', ...qianfan, api: "Qianfan v2", route: "/v2/chat/completions", job: "v2" },
];

export const TITLE: Library = {
  name: "OpenAI SDK, asking for a title with no tools",
  ...openai,
  ...CHAT,
  job: "title",
};

export const REVISER: Library = {
  name: "LangGraph, revising a draft",
  ...python("langchain", "langgraph", "langchain-openai"),
  ...CHAT,
  job: "reviser",
};

export const EMBEDDINGS: Library = {
  name: "LangChain, `OpenAIEmbeddings`",
  ...python("langchain", "langchain-openai"),
  ...OPENAI,
  api: "Embeddings",
  route: "/embeddings",
  modes: ["whole"],
  job: "embed",
};

export const COUNTING: Library = {
  name: "LangChain, counting tokens",
  ...python("langchain", "langchain-anthropic"),
  ...MESSAGES,
  route: "/messages/count_tokens",
  modes: ["whole"],
  job: "count",
};

export const USE_CHAT: Library = {
  name: "`useChat`",
  ...node("use-chat", "@ai-sdk/react"),
  api: "UI message stream",
  route: "/api/chat",
  set: "[The transport's `api`](server.md#usechat)",
  modes: ["streamed"],
  job: "chat",
};

export const CODEX: Client = {
  name: "Codex",
  packages: { npm: ["@openai/codex"] },
  ...RESPONSES,
  set: "[A provider in `config.toml`](#codex)",
  modes: ["streamed"],
};

export const OPENCODE: Client = {
  name: "opencode",
  packages: { npm: ["opencode-ai"] },
  ...RESPONSES,
  modes: ["streamed"],
};

export const CLIENTS: Client[] = [...SHOP_CLIENTS, TITLE, REVISER, EMBEDDINGS, COUNTING, USE_CHAT, CODEX, OPENCODE];
