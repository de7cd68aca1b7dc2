// The controls above the list of runs, and the filters that are in force.
import type { ComponentChildren, VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import type { RuleStats } from "../../src/server/api.ts";
import { Agent } from "../api/agent.ts";
import { useRead } from "../api/poll.ts";
import { type Query, replaceRoute } from "../route.ts";
import { SERIES } from "../rules/rule.tsx";
import { CAUSES, causeOf } from "../run/causes.ts";
import { SearchBox } from "../side.tsx";
import { moment } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { STATUSES } from "../ui/parts.tsx";
import { Inline } from "../ui/text.tsx";
import { NO_RULE } from "./filter.ts";

/** `link` gives the address of the list's first page, with a change to its filter. */
type Props = { filter: Query; link(change: Query): string };

export function Filters({ filter, link }: Props): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <div class="filters">
      <SearchBox label="Search runs" value={filter.search} onInput={(search) => replaceRoute(link({ search }))} />
      <select
        aria-label="Filter by status"
        value={filter.status ?? ""}
        onChange={(event) => replaceRoute(link({ status: event.currentTarget.value }))}
      >
        <option value="">All</option>
        {Object.entries(STATUSES).map(([value, { label }]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
      <div class="chips">
        <button type="button" class="chip" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Icon name="plus" />
          Filter
        </button>
        {chipsOf(filter).map(([label, removal]) => (
          <a key={label} class="chip active" href={link(removal)} title="Remove this filter">
            <span class="ellipsis">
              <Inline text={label} />
            </span>
            <Icon name="close" />
          </a>
        ))}
      </div>
      {isOpen && <Choices filter={filter} link={link} />}
    </div>
  );
}

/** Each filter that has no control in view, in words, with the change that removes it. */
function chipsOf(filter: Query): [label: string, removal: Query][] {
  const { thread, conversation, rule, action, subAgent, version, since, until, tool, error, user, flagged } = filter;
  const chips: [string | undefined, Query][] = [
    [thread && "One thread", { thread: undefined }],
    [conversation && "One conversation", { conversation: undefined }],
    [rule && `Rule ${rule}${subAgent ? ` of ${subAgent}` : ""}`, NO_RULE],
    [action && (SERIES.find((each) => each.action === action)?.legend ?? action), { action: undefined }],
    [version && "One version of it", { version: undefined }],
    [since && `Since ${timeIn(since)}`, { since: undefined }],
    [until && `Before ${timeIn(until)}`, { until: undefined }],
    [tool && `Tool ${tool}`, { tool: undefined }],
    [error && causeOf(error), { error: undefined }],
    [user && `User ${user}`, { user: undefined }],
    [flagged && "Denial or warning", { flagged: undefined }],
  ];
  return chips.filter((chip): chip is [string, Query] => Boolean(chip[0]));
}

/** An address may have been edited by hand. */
function timeIn(text: string): string {
  return /^\d{1,15}$/.test(text) ? moment(Number(text)) : text;
}

function Choices({ filter, link }: Props): VNode {
  const tools = useContext(Agent)?.tools ?? [];
  const rules = useRead<RuleStats>("rules?since=0").data?.details ?? [];
  const set = (change: Query): void => replaceRoute(link(change));
  const chosen = rules.findIndex(({ id, subAgent }) => id === filter.rule && subAgent === filter.subAgent);
  const chooseRule = (index: string): void => {
    const rule = index ? rules[Number(index)] : undefined;
    set({ ...NO_RULE, rule: rule?.id, subAgent: rule?.subAgent });
  };
  return (
    <div class="more-filters">
      <Select label="Rule" value={chosen < 0 ? "" : String(chosen)} onChange={chooseRule}>
        {rules.map(({ id, subAgent, removed }, i) => (
          <option key={i} value={i}>
            {`${id}${subAgent ? ` of ${subAgent}` : ""}${removed ? " (removed)" : ""}`}
          </option>
        ))}
      </Select>
      <Select label="Error" value={filter.error} onChange={(error) => set({ error })}>
        {Object.entries(CAUSES).map(([code, cause]) => (
          <option key={code} value={code}>
            {cause}
          </option>
        ))}
      </Select>
      {/* A sub-agent's tool, or a client's, is not in the list, so any name can be typed. */}
      <Typed label="Tool" list="tool-names" value={filter.tool} onChange={(tool) => set({ tool })} />
      <datalist id="tool-names">
        {tools.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <Typed label="User" value={filter.user} onChange={(user) => set({ user })} />
      <Select label="Marked" value={filter.flagged} onChange={(flagged) => set({ flagged })}>
        <option value="true">With a denial or a warning</option>
      </Select>
    </div>
  );
}

type ControlProps = { label: string; value: string | undefined; onChange(value: string): void };

function Select({ label, value, onChange, children }: ControlProps & { children: ComponentChildren }): VNode {
  return (
    <label>
      <span class="label">{label}</span>
      <select value={value ?? ""} onChange={(event) => onChange(event.currentTarget.value)}>
        <option value="">Any</option>
        {children}
      </select>
    </label>
  );
}

/** Only a whole name matches, so it applies on Enter or on leaving the field, and not at each key. */
function Typed({ label, value = "", list, onChange }: ControlProps & { list?: string }): VNode {
  const [typed, setTyped] = useState<string>();
  return (
    <label>
      <span class="label">{label}</span>
      <input
        list={list}
        placeholder="Any"
        autocapitalize="off"
        spellcheck={false}
        value={typed ?? value}
        onInput={(event) => setTyped(event.currentTarget.value)}
        onChange={(event) => {
          setTyped(undefined);
          onChange(event.currentTarget.value.trim());
        }}
      />
    </label>
  );
}
