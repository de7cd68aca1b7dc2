// The list of conversations, beside the one that is open.
import type { VNode } from "preact";
import { conversationOf } from "../../src/log/summary.ts";
import type { RunSummary } from "../../src/server/api.ts";
import { useLive } from "../api/poll.ts";
import { href, type Query, replaceRoute, withQuery } from "../route.ts";
import { Pager, SearchBox, Side } from "../side.tsx";
import { Icon } from "../ui/icon.tsx";
import { Empty, useTitle } from "../ui/parts.tsx";
import { Inline, InlineData } from "../ui/text.tsx";
import { CHAT_PREFIX, ConversationList, givenName, type LatestRuns, type LoadedList, Origin } from "./list.tsx";
import { Log } from "./log.tsx";
import { useTurns } from "./use-turns.ts";

const PAGE = "50";

export function Conversations({ query }: { query: Query }): VNode {
  useTitle("Conversations");
  const { name, run, search, before } = query;
  const isOpen = Boolean(name || run);
  const words = search?.trim();
  // A search reads every turn, and opens a conversation at the latest one that matches.
  const list = useLive<LatestRuns>(withQuery("runs", { words, latest: words ? "" : "true", before, limit: PAGE }));
  const listed = words || list.isStale ? undefined : list.data?.runs.find((each) => conversationOf(each) === name);
  return (
    <div class="split" data-open={isOpen}>
      <Index query={query} list={list} />
      <div class="split-main conversation" key={JSON.stringify([name, run])}>
        {isOpen ? (
          <>
            <a class="back" href={href("conversations", { search, before })}>
              <Icon name="back" />
              All conversations
            </a>
            <Conversation name={name} run={run} listed={listed} />
          </>
        ) : (
          <Empty icon="chat" title="Choose a conversation">
            Press <kbd>/</kbd> to search, <kbd>↓</kbd> and <kbd>↑</kbd> to move, and <kbd>Enter</kbd> to open.
          </Empty>
        )}
      </div>
    </div>
  );
}

function Index({ query, list }: { query: Query; list: LoadedList }): VNode {
  const { name, run, search, before } = query;
  const words = search?.trim();
  const link = (change: Query): string => href("conversations", { ...query, ...change });
  const linkTo = (found: RunSummary): string => link({ name: conversationOf(found), run: words && found.id });

  return (
    <Side label="Conversations">
      {!name && !run && <h1 class="unseen">Conversations</h1>}
      <div class="filters">
        <SearchBox
          label="Search conversations"
          value={search}
          onInput={(typed) => replaceRoute(link({ search: typed, before: undefined }))}
        />
      </div>
      <ConversationList key={before} list={list} open={name} linkTo={linkTo}>
        {words ? (
          <Empty icon="search" title="No conversation matches">
            <a href={link({ search: undefined, before: undefined })}>Show all conversations</a>.
          </Empty>
        ) : (
          <Empty icon="chat" title="No conversations yet">
            They appear here as they start.
          </Empty>
        )}
      </ConversationList>
      <Pager
        newest={before && link({ before: undefined })}
        older={list.data?.next && link({ before: list.data.next })}
      />
    </Side>
  );
}

function Conversation({ name, run, listed }: { name?: string; run?: string; listed?: RunSummary }): VNode {
  const turns = useTurns({ name, run, listed });
  const { context, turns: shown = [] } = turns.data ?? {};
  const last = shown.at(-1)?.runs.at(-1);
  const given = last && givenName(last);
  const who = last?.user ?? last?.owner;
  return (
    <>
      <header class="conversation-head">
        <h1 class="ellipsis">
          <Inline text={`${given ?? "Conversation"}${who ? ` with ${who}` : ""}`} />
        </h1>
        {last && (
          <p class="meta">
            <Origin run={{ ...last, user: undefined, owner: last.user && last.owner }} />
            <a href={href("runs", { conversation: conversationOf(last) })}>Its runs</a>
            {last.thread.startsWith(CHAT_PREFIX) && (
              <a href={href("chat", { thread: last.thread })}>Go on in the chat</a>
            )}
            {context !== undefined && (
              <span>
                Context <InlineData value={context} length={200} />
              </span>
            )}
          </p>
        )}
      </header>
      <Log turns={turns} target={run}>
        <Empty icon="unknown" title="There is no such conversation">
          It may have been pruned or erased.
        </Empty>
      </Log>
    </>
  );
}
