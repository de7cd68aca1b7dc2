import { agent, DefinitionError, type ModelChoice } from "bylaw";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { refuse, serve } from "./server.ts";

const VENDORS = ["OPENAI", "ANTHROPIC", "OLLAMA", "GEMINI", "DEEPSEEK", "MISTRAL", "GROQ", "OPENROUTER"];

beforeEach(() => {
  for (const vendor of VENDORS) vi.stubEnv(`${vendor}_API_KEY`, "").stubEnv(`${vendor}_BASE_URL`, "");
});
afterEach(() => vi.unstubAllEnvs());

test.each([
  ["openai:gpt-5.5", "model: openai:gpt-5.5 needs a key. Set OPENAI_API_KEY, or give apiKey."],
  ["openai-chat:gpt-4.1", "model: openai-chat:gpt-4.1 needs a key. Set OPENAI_API_KEY, or give apiKey."],
  ["antropic:claude", 'model: unknown provider "antropic". Did you mean "anthropic"?'],
  ["gpt-5.5", 'model: "gpt-5.5" must be "provider:id"'],
  ["constructor:x", 'model: unknown provider "constructor".'],
  [{ id: "ollama:qwen3", baseURL: "http://127.0.0.1" }, 'model.baseURL: unknown option. Did you mean "baseUrl"?'],
  [{ id: "ollama:qwen3", baseUrl: "localhost:11434" }, "model.baseUrl: must be a URL that starts with http://"],
  [{ id: "ollama:qwen3", profile: { thinkTag: "open" } }, 'Did you mean "thinkTags"?'],
  [{ id: "groq:qwen3", apiKey: "sk-one\nsk-two" }, /^model.apiKey: must be one line of ASCII text.$/],
])("%j is refused in one clear line", (model, message) => {
  const define = () => agent({ model: model as ModelChoice });
  expect(define).toThrow(DefinitionError);
  expect(define).toThrow(message);
});

test.each([
  ["openai:m", "OPENAI", "/v1", "/v1/responses"],
  ["openai-chat:m", "OPENAI", "/v1/?api-version=1", "/v1/chat/completions?api-version=1"],
  ["openai-chat:m", "OPENAI", "/v1/chat/completions", "/v1/chat/completions"],
  ["anthropic:m", "ANTHROPIC", "", "/v1/messages"],
  ["anthropic:m", "ANTHROPIC", "/v1", "/v1/messages"],
  ["ollama:qwen3:8b", "OLLAMA", "", "/v1/chat/completions"],
  ["ollama:qwen3:8b", "OLLAMA", "/v1", "/v1/chat/completions"],
  ["gemini:m", "GEMINI", "/v1beta/openai/", "/v1beta/openai/chat/completions"],
  ["deepseek:m", "DEEPSEEK", "", "/chat/completions"],
  ["mistral:m", "MISTRAL", "/v1", "/v1/chat/completions"],
  ["groq:a/b", "GROQ", "/openai/v1", "/openai/v1/chat/completions"],
  ["openrouter:a/b:free", "OPENROUTER", "/api/v1", "/api/v1/chat/completions"],
])("%s reads the %s variables when the agent is made, with the base path %j", async (id, vendor, base, path) => {
  const server = await serve(refuse(401, {}));
  vi.stubEnv(`${vendor}_BASE_URL`, server.url + base).stubEnv(`${vendor}_API_KEY`, " sk-from-env\r\n");
  const clerk = agent({ model: id });
  vi.stubEnv(`${vendor}_API_KEY`, "sk-changed");
  expect(await clerk.run("Go.")).toMatchObject({
    error: { message: expect.stringContaining(`Check ${vendor}_API_KEY.`) },
  });
  const headers = vendor === "ANTHROPIC" ? { "x-api-key": "sk-from-env" } : { authorization: "Bearer sk-from-env" };
  expect(server.requests).toMatchObject([{ path, headers, body: { model: id.slice(id.indexOf(":") + 1) } }]);
});

test.each(["openai-chat:local", "ollama:qwen3"])("%s needs no key on one's own server", async (id) => {
  const server = await serve(refuse(400, {}));
  await agent({ model: { id, baseUrl: server.url } }).run("Go.");
  expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
});
