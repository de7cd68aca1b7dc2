// The OpenAPI document of the Run API. The gateway's routes are described by their providers' own.
import type { JsonSchema } from "../../base/json.ts";
import { MAX_PAGE, STATUSES } from "./requests.ts";
import { integer, oneOf, ref, SCHEMAS, text } from "./schemas.ts";

const REFUSALS: Readonly<Record<number, string>> = {
  400: "The request is faulty, or nests too deep.",
  401: "The token is missing or unknown.",
  403: "The role, host or origin is not allowed.",
  404: "There is no such run, or it is another caller's.",
  409: "The run or its thread is not in a state for this.",
  413: "The body is too large.",
  429: "Too many runs, or too many open streams.",
  500: "The server failed.",
  503: "The server is draining.",
};

type Operation = { summary: string; parameters?: object[]; body?: string; gives: object; refuses?: number[] };

function operation(operationId: string, { summary, parameters, body, gives, refuses = [] }: Operation): object {
  const refusals = [401, 403, 500, ...refuses].map((status) => [status, json("Error", REFUSALS[status])]);
  const requestBody = body && { required: true, content: { "application/json": { schema: ref(body) } } };
  return { operationId, summary, parameters, requestBody, responses: { ...gives, ...Object.fromEntries(refusals) } };
}

function json(schema: string, description = schema): { description: string; content: object } {
  return { description, content: { "application/json": { schema: ref(schema) } } };
}

function events(description: string, schema: JsonSchema): { description: string; content: object } {
  return { description: `Server-sent events. ${description}`, content: { "text/event-stream": { schema } } };
}

function query(name: string, schema: JsonSchema, description: string): object {
  return { name, in: "query", schema, description };
}

const id = { name: "id", in: "path", required: true, schema: text };
const count = { ...integer, minimum: 1, maximum: MAX_PAGE };
const runEvents = events("The data of each is an Event.", ref("Event"));
const uiMessage = events("They are the AI SDK's UI message stream.", { type: "object" });
const waited = json("Run", "With `wait`: the run has paused or ended.");
const accepted = json("Run", "It is stored, and the run goes on.");
const DRIVING = [400, 409, 413, 429, 503];

export const OPENAPI = {
  openapi: "3.1.0",
  info: { title: "Bylaw Run API", version: "1", license: { name: "MIT", identifier: "MIT" } },
  servers: [{ url: "/" }],
  security: [{ bearer: [] }, { apiKey: [] }],
  paths: {
    "/api/runs": {
      post: operation("startRun", {
        summary: "Start a run, which outlives the request",
        body: "StartRequest",
        gives: { 200: { ...waited, content: { ...waited.content, ...runEvents.content } }, 202: accepted },
        refuses: DRIVING,
      }),
      get: operation("listRuns", {
        summary: "List runs, newest first",
        parameters: [
          query("search", text, "Text in the id, the thread or the start of the input."),
          query("status", oneOf(...STATUSES), "Only runs in this state."),
          query("thread", text, "Only this thread's runs."),
          query("limit", { ...count, default: 100 }, "The most runs on a page."),
          query("before", text, "The `next` of the page before."),
        ],
        gives: { 200: json("RunList") },
        refuses: [400],
      }),
    },
    "/api/runs/{id}": {
      get: operation("readRun", {
        summary: "Read a run",
        parameters: [id],
        gives: { 200: json("Run") },
        refuses: [404],
      }),
    },
    "/api/runs/{id}/events": {
      get: operation("followRun", {
        summary: "Follow a run's events, through its pauses, to its end",
        parameters: [
          id,
          { name: "Last-Event-ID", in: "header", schema: integer, description: "Go on after this event." },
          query("after", integer, "The same, where the header is not sent."),
        ],
        gives: { 200: runEvents, 204: { description: "The run has ended, and nothing is left." } },
        refuses: [400, 404, 429],
      }),
    },
    "/api/runs/{id}/decisions": {
      post: operation("decide", {
        summary: "Settle approvals and unknown outcomes, and go on with the run (operators)",
        parameters: [id],
        body: "DecideRequest",
        gives: { 200: waited, 202: accepted },
        refuses: [404, ...DRIVING],
      }),
    },
    "/api/runs/{id}/cancel": {
      post: operation("cancelRun", {
        summary: "End an unfinished run",
        parameters: [id],
        gives: { 200: json("Run") },
        refuses: [404, 409],
      }),
    },
    "/api/chat": {
      post: operation("chat", {
        summary: "Answer the latest message of a `useChat` conversation",
        body: "ChatRequest",
        gives: { 200: uiMessage },
        refuses: DRIVING,
      }),
    },
    "/api/chat/{id}/stream": {
      get: operation("resumeChat", {
        summary: "Join the answer that a `useChat` conversation is waiting for",
        parameters: [id],
        gives: { 200: uiMessage, 204: { description: "No answer is awaited." } },
        refuses: [429],
      }),
    },
    "/api/agent": {
      get: operation("readAgent", { summary: "Describe the agent (operators)", gives: { 200: json("Agent") } }),
    },
    "/api/rules": {
      get: operation("countRules", {
        summary: "Count how often each rule has fired (operators)",
        parameters: [query("runs", { ...count, default: 200 }, "Over this many of the latest runs.")],
        gives: { 200: json("RuleStats") },
        refuses: [400],
      }),
    },
    "/api/me": { get: operation("readMe", { summary: "Name the token's role", gives: { 200: json("Me") } }) },
    "/api/openapi.json": {
      get: operation("readOpenApi", {
        summary: "This document",
        gives: { 200: { description: "OpenAPI 3.1", content: { "application/json": { schema: { type: "object" } } } } },
      }),
    },
  },
  components: {
    securitySchemes: {
      bearer: { type: "http", scheme: "bearer" },
      apiKey: { type: "apiKey", in: "header", name: "x-api-key" },
    },
    schemas: SCHEMAS,
  },
};
