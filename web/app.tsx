// The frame around every page.
import type { VNode } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { messageOf } from "../src/base/errors.ts";
import type { AgentInfo, AgentList, Me } from "../src/server/api.ts";
import { AgentPicker, UnknownAgent } from "./agent-picker.tsx";
import { Agent, Viewer } from "./api/agent.ts";
import { isOnline, needsToken, setToken } from "./api/client.ts";
import { useRead, useStatus } from "./api/poll.ts";
import { useCell } from "./cell.ts";
import { Chat } from "./chat/page.tsx";
import { Conversations } from "./conversation/page.tsx";
import { Inbox } from "./decide/inbox.tsx";
import { agentHref, chosenAgent, href, type Route, route } from "./route.ts";
import { Rules } from "./rules/page.tsx";
import { Runs } from "./runs/page.tsx";
import { SignIn } from "./sign-in.tsx";
import { toggleTheme } from "./theme.ts";
import { Icon } from "./ui/icon.tsx";
import { Badge, type BadgeStyle, Empty, Loading } from "./ui/parts.tsx";

const PAGES = [
  ["runs", "Runs"],
  ["conversations", "Conversations"],
  ["inbox", "Inbox"],
  ["rules", "Rules"],
  ["chat", "Chat"],
] as const;

const RECONNECTING: BadgeStyle = { label: "Reconnecting", tone: "warn", icon: "running" };
/** The server answers, but not with the status. The page says why. */
const NOT_LIVE: BadgeStyle = { label: "Not live", tone: "bad", icon: "warning" };

export function App(): VNode {
  return useCell(needsToken) ? <SignIn /> : <Session />;
}

function Session(): VNode {
  const { data: me, error } = useRead<Me>("me");
  const { data: list, error: listError } = useRead<AgentList>("agents");
  if (!me || !list) {
    return (
      <main class="gate">
        <Loading error={error ?? listError} />
      </main>
    );
  }
  const names = list.agents.flatMap(({ name }) => name ?? []);
  // The frame's first requests must already name an agent.
  if (!chosenAgent() && names.length > 1) history.replaceState(null, "", agentHref(names[0], location.hash));
  const chosen = chosenAgent();
  if (chosen && !names.includes(chosen)) return <UnknownAgent name={chosen} agents={list.agents} />;
  return (
    <Viewer.Provider value={me}>
      <Frame me={me} names={names} />
    </Viewer.Provider>
  );
}

function Frame({ me, names }: { me: Me; names: readonly string[] }): VNode {
  const current = useCell(route);
  const online = useCell(isOnline);
  const { data: status, error } = useStatus();
  const { data: agent } = useRead<AgentInfo>("agent", status?.definition);
  const main = useRef<HTMLElement>(null);

  return (
    <Agent.Provider value={agent}>
      <header class="top">
        <button type="button" class="button skip" onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        <div class="brand">
          <img src="icon.svg" alt="" width="22" height="22" />
          <strong>Bylaw</strong>
          {names.length > 1 ? (
            <AgentPicker names={names} page={current.page} />
          ) : (
            agent?.name && <span class="ellipsis">{agent.name}</span>
          )}
        </div>
        <nav aria-label="Main">
          {PAGES.map(([page, label]) => (
            <a key={page} href={href(page)} aria-current={page === current.page ? "page" : undefined}>
              <Icon name={page} />
              {label}
              {page === "inbox" && status && status.waiting > 0 && <span class="tally">{status.waiting}</span>}
            </a>
          ))}
        </nav>
        <div class="actions">
          <span role="status" aria-label="Connection">
            {online && !error ? (
              <span class="live">Live</span>
            ) : (
              <Badge {...(online && !status ? NOT_LIVE : RECONNECTING)} />
            )}
          </span>
          <button type="button" class="button square quiet" title="Switch between light and dark" onClick={toggleTheme}>
            <Icon name="theme" />
          </button>
          {me.name && (
            <button
              type="button"
              class="button square quiet"
              title={`Sign out ${me.name}`}
              onClick={() => setToken(undefined)}
            >
              <Icon name="leave" />
            </button>
          )}
        </div>
      </header>
      <main tabIndex={-1} ref={main} key={current.page}>
        {status ? <Page {...current} /> : <Loading error={error} />}
      </main>
    </Agent.Provider>
  );
}

function Page({ page, query }: Route): VNode {
  const [error, forget] = useErrorBoundary(reportError);
  useEffect(() => forget, [query]);
  if (error) return <Loading error={`This page could not be drawn. ${messageOf(error)}`} />;
  if (page === "runs") return <Runs query={query} />;
  if (page === "conversations") return <Conversations query={query} />;
  if (page === "inbox") return <Inbox />;
  if (page === "rules") return <Rules query={query} />;
  if (page === "chat") return <Chat query={query} />;
  return (
    <Empty icon="unknown" title="There is no such page">
      <a href={href("runs")}>Go to the runs</a>.
    </Empty>
  );
}
