// A place to try the agent. A conversation is a thread on the server, so only what has not been sent is kept here.
import type { VNode } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Json } from "../../src/base/json.ts";
import { isUnfinished } from "../../src/log/summary.ts";
import type { Run, RunSummary } from "../../src/server/api.ts";
import { Agent } from "../api/agent.ts";
import { ApiError, request, runPath } from "../api/client.ts";
import { refresh, useLive } from "../api/poll.ts";
import { CHAT_PREFIX, ConversationList, type LatestRuns, type LoadedList } from "../conversation/list.tsx";
import { Log } from "../conversation/log.tsx";
import { useTurns } from "../conversation/use-turns.ts";
import { href, type Query, replaceRoute, withQuery } from "../route.ts";
import { Icon } from "../ui/icon.tsx";
import { walkRows } from "../ui/keys.ts";
import { Empty, useTitle } from "../ui/parts.tsx";
import { Composer } from "./composer.tsx";
import "./chat.css";

export function Chat({ query }: { query: Query }): VNode {
  useTitle("Chat");
  const agent = useContext(Agent);
  const declared = agent?.tools.find((tool) => tool.declaredOnly);
  const { thread } = query;
  useEffect(() => {
    if (thread) return;
    const suffix = [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");
    replaceRoute(href("chat", { thread: CHAT_PREFIX + suffix }));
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
        <code>/v1</code>, and its requests appear under <a href={href("conversations")}>Conversations</a>.
      </Empty>
    );
  }
  return <Chats open={thread} />;
}

function Chats({ open }: { open: string | undefined }): VNode {
  const found = useLive<LatestRuns>(withQuery("runs", { words: CHAT_PREFIX, latest: "true", limit: "50" }));
  const runs = found.data?.runs.filter(({ thread }) => thread.startsWith(CHAT_PREFIX));
  return (
    <div class="split chat">
      <Threads list={{ ...found, data: runs && { runs } }} open={open} />
      {open && <Conversation key={open} thread={open} listed={runs?.find(({ thread }) => thread === open)} />}
    </div>
  );
}

function Threads({ list, open }: { list: LoadedList; open: string | undefined }): VNode {
  return (
    <section class="split-side" aria-label="Conversations" onKeyDown={walkRows}>
      <div class="filters">
        <a class="button" href={href("chat")} data-row>
          <Icon name="plus" />
          New conversation
        </a>
      </div>
      <ConversationList list={list} open={open} linkTo={({ thread }) => href("chat", { thread })} />
    </section>
  );
}

function Conversation({ thread, listed }: { thread: string; listed?: RunSummary }): VNode {
  const turns = useTurns({ name: thread, listed });
  const scroller = useRef<HTMLDivElement>(null);
  // The run that was just started counts until the turns are read again.
  const [sent, setSent] = useState<{ run: Run; after: string | undefined }>();
  const read = turns.data?.turns.at(-1)?.runs.at(-1);
  const latest = sent && sent.after === read?.id && sent.run.id !== read?.id ? sent.run : read;
  const unfinished = latest && isUnfinished(latest.status) ? latest : undefined;

  async function send(input: string, context: Json | undefined): Promise<void> {
    try {
      setSent({ run: await request<Run>("runs", { body: { input, thread, context } }), after: read?.id });
      scroller.current?.scrollTo({ top: 0 });
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "thread_busy")) throw error;
      throw new Error("This conversation has just gone on elsewhere. Send the message once that turn has ended.");
    } finally {
      refresh();
    }
  }

  async function stop(): Promise<void> {
    if (unfinished) await request(`${runPath(unfinished.id)}/cancel`, { body: {} });
    refresh();
  }

  return (
    <div class="conversation">
      <h1 class="unseen">Chat</h1>
      <Log turns={turns} scroller={scroller}>
        <Empty icon="chat" title="Try the agent">
          Each message starts a real run, with the agent's own tools and rules.
        </Empty>
      </Log>
      <Composer
        {...{ thread, send, stop }}
        lastContext={turns.data?.context}
        waitsFor={turns.data ? unfinished?.status : "loading"}
      />
    </div>
  );
}
