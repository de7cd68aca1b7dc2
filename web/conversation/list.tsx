// Conversations, latest first. Each has the state of its latest run.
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

/** The names that Bylaw makes up for threads that nobody named. */
const GENERATED = /(^|\/)(run|gw|mcp|session|thread)_[0-9a-f]{16}\b/;

export type LatestRuns = RunList<RunSummary & { title?: string }>;
export type LoadedList = Loaded<LatestRuns> & { isStale: boolean };

type Props = {
  list: LoadedList;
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
              <Row run={{ ...run, input: run.title || run.input }} target={linkTo(run)} isCurrent={name === open}>
                <Name run={run} />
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

/** The name that a person or a program gave the run's conversation, if one did. */
export function givenName(run: Pick<RunSummary, "conversation" | "thread">): string | undefined {
  const name = conversationOf(run);
  return GENERATED.test(name) || name.startsWith(CHAT_PREFIX) ? undefined : name;
}

function Name({ run }: { run: RunSummary }): VNode | null {
  const name = givenName(run);
  if (name === undefined) return null;
  return (
    <span class="given-name">
      <Inline text={name} length={40} />
    </span>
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
