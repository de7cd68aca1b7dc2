// Conversations, latest first, each by its latest run.
import type { ComponentChildren, VNode } from "preact";
import { groupBy } from "../../src/base/group.ts";
import { conversationOf } from "../../src/log/summary.ts";
import type { RunList, RunSummary } from "../../src/server/api.ts";
import type { Loaded } from "../api/poll.ts";
import { Row } from "../side.tsx";
import { Loading, Problem } from "../ui/parts.tsx";
import { Inline } from "../ui/text.tsx";
import { Ago } from "../ui/time.tsx";

/** The prefix of the names of the threads that the chat starts. */
export const CHAT_PREFIX = "inspector-";

const KINDS = { gateway: "Gateway", mcp: "MCP", check: "Check" };

type Props = {
  list: Loaded<RunList> & { isStale: boolean };
  /** The name of the one that is open. */
  open: string | undefined;
  linkTo(run: RunSummary): string;
  /** What to show if there is none. */
  children?: ComponentChildren;
};

export function ConversationList({ list: { data, error, isStale }, open, linkTo, children }: Props): VNode {
  const conversations = groupBy(data?.runs.filter(({ parent }) => !parent) ?? [], conversationOf);
  return (
    <div class="entries" aria-busy={isStale}>
      {data ? <Problem message={error} /> : <Loading error={error} />}
      {data && conversations.size === 0 && children}
      <ul>
        {[...conversations].map(([name, [run]]) => (
          <li key={name}>
            {run && (
              <Row run={run} target={linkTo(run)} isCurrent={name === open}>
                <Origin run={run} />
                <Ago at={run.updatedAt} />
              </Row>
            )}
          </li>
        ))}
      </ul>
    </div>
  );
}

/** Who it is with, and by which way they came. */
export function Origin({ run }: { run: Pick<RunSummary, "kind" | "thread" | "owner" | "user" | "parent"> }): VNode {
  const { kind, thread, owner, user, parent } = run;
  const way = parent ? "Sub-agent" : kind ? KINDS[kind] : thread.startsWith(CHAT_PREFIX) && "Chat";
  const who = user && owner ? `${user}, through ${owner}` : (user ?? owner);
  return (
    <>
      {who && (
        <span>
          <Inline text={who} length={100} />
        </span>
      )}
      {way && <span>{way}</span>}
    </>
  );
}
