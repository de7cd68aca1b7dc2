// The entry point everywhere else: the worker's actions, and Bylaw's server. It prints their ports, and ends with its input.
import { serve } from "@hono/node-server";
import { agent } from "bylaw";
import { server } from "bylaw/server";
import { rules, tools } from "./shop.js";
import worker from "./worker.js";

const bylaw = server(agent({ model: "openai:gpt-4o", tools, rules }));

function listen(name, { fetch }) {
  const print = ({ port }) => console.log(JSON.stringify({ socket: name, port }));
  return serve({ fetch, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false }, print);
}

const listeners = [listen("actions", worker), listen("server", bylaw)];
process.stdin.resume().on("end", async () => {
  await bylaw.close();
  for (const listener of listeners) listener.close().closeAllConnections();
});
