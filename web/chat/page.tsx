// A place to try the agent. A conversation is a thread on the server, so nothing of it is kept here.
import type { VNode } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Json } from "../../src/base/json.ts";
import { isUnfinished } from "../../src/log/summary.ts";
import type { RunList, RunSummary } from "../../src/server/api.ts";
import { Agent } from "../api/agent.ts";
import { startRun } from "../api/follow.ts";
import { refresh, useLive } from "../api/poll.ts";
import { href, type Query, replaceRoute, withQuery } from "../route.ts";
import { Entry } from "../runs/list.tsx";
import { Icon } from "../ui/icon.tsx";
import { walkRows } from "../ui/keys.ts";
import { Empty, Loading, useTitle } from "../ui/parts.tsx";
import { Composer } from "./composer.tsx";
import { Exchange } from "./exchange.tsx";
import "./chat.css";

/** The prefix of the names of the threads that this page starts. */
const PREFIX = "inspector-";
const MOST_TURNS = "30";

export function Chat({ query }: { query: Query }): VNode {
  useTitle("Chat");
  const agent = useContext(Agent);
  const declared = agent?.tools.find((tool) => tool.declaredOnly);
  const { thread } = query;
  useEffect(() => {
    if (thread) return;
    const suffix = [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");
    replaceRoute(href("chat", { thread: PREFIX + suffix }));
  }, [thread]);
  if (agent?.models.length === 0) {
    return (
      <Empty icon="chat" title="This agent has no model">
        It decides the calls that others make, at <code>/mcp</code> and <code>/api/check</code>. To chat with it, add a{" "}
        <code>model</code> to its file.
      </Empty>
    );
  }
  if (declared) {
    return (
      <Empty icon="chat" title="This agent answers only through the gateway">
        Its tool <code>{declared.name}</code> has no code here, so a client has to run it. Point one at this server's{" "}
        <code>/v1</code>, and its requests appear under <a href={href("runs")}>Runs</a>.
      </Empty>
    );
  }
  return (
    <div class="split chat">
      <Threads open={thread} />
      {thread && <Conversation key={thread} thread={thread} />}
    </div>
  );
}

function Threads({ open }: { open: string | undefined }): VNode {
  const { data, error } = useLive<RunList>(withQuery("runs", { search: PREFIX, limit: "200" }));
  // Each thread is listed with its latest run's status and its first run's input.
  const threads = new Map<string, RunSummary>();
  for (const run of data?.runs ?? []) {
    if (run.thread.startsWith(PREFIX))
      threads.set(run.thread, { ...(threads.get(run.thread) ?? run), input: run.input });
  }
  return (
    <section class="split-side" aria-label="Conversations" onKeyDown={walkRows}>
      <div class="filters">
        <a class="button" href={href("chat")} data-row>
          <Icon name="plus" />
          New conversation
        </a>
      </div>
      <div class="entries">
        {!data && <Loading error={error} />}
        <ul>
          {[...threads].map(([thread, run]) => (
            <li key={thread}>
              <Entry run={run} target={href("chat", { thread })} isCurrent={thread === open} />
            </li>
          ))}
        </ul>
      </div>
    </section>
  );
}

function Conversation({ thread }: { thread: string }): VNode {
  const { data, error } = useLive<RunList>(withQuery("runs", { thread, limit: MOST_TURNS }));
  const [started, setStarted] = useState<RunSummary>();
  const log = useRef<HTMLDivElement>(null);
  const turns = data?.runs.toReversed() ?? [];
  // The run that was just started is shown before the list has it.
  if (started && !turns.some(({ id }) => id === started.id)) turns.push(started);
  const latest = turns.at(-1);

  async function send(input: string, context: Json | undefined): Promise<void> {
    setStarted(await startRun({ input, thread, context }));
    log.current?.scrollTo({ top: 0 });
    refresh();
  }

  return (
    <div class="conversation">
      <h1 class="unseen">Chat</h1>
      <div class="log" ref={log}>
        <div class="turns" role="log" aria-label="Conversation">
          {!data && <Loading error={error} />}
          {data && turns.length === 0 && (
            <Empty icon="chat" title="Try the agent">
              Each message starts a real run, with the agent's own tools and rules.
            </Empty>
          )}
          {data?.next && <a href={href("runs", { thread })}>Earlier runs of this thread</a>}
          {turns.map(({ id }) => (
            <Exchange key={id} id={id} />
          ))}
        </div>
      </div>
      <Composer send={send} waitsFor={latest && isUnfinished(latest.status) ? latest.status : undefined} />
    </div>
  );
}
