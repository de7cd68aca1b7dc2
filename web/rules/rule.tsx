// One rule: its text, how often it acted, its versions, and its limit's use.
import { Fragment, type VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { isObject, type Json, type JsonObject } from "../../src/base/json.ts";
import type { RuleAction } from "../../src/log/hits.ts";
import { describeNeed } from "../../src/log/signatures.ts";
import { GUARD_KINDS } from "../../src/rules/definition.ts";
import type { Counts, LimitUse, RuleDetail } from "../../src/server/runs/rule-schemas.ts";
import { href, type Query } from "../route.ts";
import { count, moment } from "../ui/format.ts";
import { Badge, Meter, type Tone } from "../ui/parts.tsx";
import { Inline, Prose } from "../ui/text.tsx";
import type { Span } from "./period.tsx";

export const SERIES: readonly { action: RuleAction; tone: Tone; legend: string }[] = [
  { action: "denied", tone: "bad", legend: "Denied" },
  { action: "held", tone: "warn", legend: "Held for a person" },
  { action: "warned", tone: "review", legend: "Warned only" },
  { action: "owed", tone: "tool", legend: "Calls owed" },
];

/** A stored version has its keys sorted. These come first, in the order that a rule is read in. */
const FIRST_KEYS = ["on", "after", "when", ...GUARD_KINDS, "call", "each", "args", "with", "message"];

export const totalOf = (counts: Counts): number => SERIES.reduce((sum, { action }) => sum + counts[action], 0);

type Version = RuleDetail["versions"][number];

/** `most` is the total that fills a bar. */
type Props = { rule: RuleDetail; span: Span; most: number; isTarget: boolean };

export function Rule({ rule, span, most, isTarget }: Props): VNode {
  const row = useRef<HTMLLIElement>(null);
  useEffect(() => {
    if (isTarget) row.current?.focus();
  }, [isTarget]);
  const [latest] = rule.versions;
  const { description, source, on, call, ...clauses } = latest?.written ?? {};
  const kind = latest?.written && (GUARD_KINDS.find((key) => key in clauses) ?? "duty");
  const filter = { rule: rule.id, subAgent: rule.subAgent, ...span };

  return (
    <li class="rule" aria-current={isTarget} tabIndex={-1} ref={row}>
      <div class="rule-text">
        <div class="actions">
          <h3>
            <code>{rule.id}</code>
          </h3>
          {kind && <Badge label={kind} tone="neutral" />}
          <code class="muted">{[on ?? call].flat().join(", ")}</code>
          {rule.removed && <Badge label="Removed" tone="warn" />}
        </div>
        {typeof description === "string" && <Prose text={description} />}
        {typeof source === "string" && <Source text={source} />}
        <Clauses written={latest?.written && clauses} lets={latest?.let} />
      </div>
      <div class="firings">
        <div class="stack">
          {SERIES.map(
            ({ action, tone }) =>
              rule[action] > 0 && (
                <span key={action} data-tone={tone} style={{ width: `${(100 * rule[action]) / most}%` }} />
              ),
          )}
        </div>
        <CountLinks counts={rule} filter={filter} />
        {rule.limit && <Use {...rule.limit} />}
      </div>
      {rule.versions.length > 1 && <Versions rule={rule} filter={filter} />}
    </li>
  );
}

function Source({ text }: { text: string }): VNode {
  const shown = <Inline text={text} length={2000} />;
  return (
    <p class="muted">
      Source:{" "}
      {/^https?:\/\/\S+$/.test(text) ? (
        <a href={text} target="_blank" rel="noreferrer">
          {shown}
        </a>
      ) : (
        shown
      )}
    </p>
  );
}

function Clauses({ written, lets = {} }: { written: JsonObject | undefined; lets: JsonObject | undefined }): VNode {
  if (!written) return <p class="muted">Its text was not recorded.</p>;
  // `variables` is a hash of the values of the `${NAME}`s in it.
  const { id: _id, variables: _variables, ...own } = written;
  const keys = new Set([...FIRST_KEYS.filter((key) => key in own), ...Object.keys(own)]);
  const rows = [
    ...[...keys].map((key) => [key, clauseText(key, own[key] ?? null)] as const),
    ...Object.entries(lets).map(([name, value]) => ["let", `${name} = ${textOf(value)}`] as const),
  ];
  return (
    <dl>
      {rows.map(([key, text]) => (
        <Fragment key={`${key} ${text}`}>
          <dt>{key}</dt>
          <dd>
            <Inline text={text} length={2000} />
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}

function clauseText(key: string, value: Json): string {
  if (!isObject(value)) return textOf(value);
  if (key === "approve") return describeNeed({ count: 1, ...value });
  if (key !== "limit") return textOf(value);
  const parts = ["sum", "per", "within", "max"].filter((part) => part in value);
  return parts.map((part) => `${part}: ${textOf(value[part] ?? null)}`).join(", ");
}

function textOf(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

function CountLinks({ counts, filter }: { counts: Counts; filter: Query }): VNode {
  const fired = SERIES.filter(({ action }) => counts[action] > 0);
  return (
    <div class="counts">
      {fired.map(({ action, tone }) => (
        <a key={action} data-tone={tone} href={href("runs", { ...filter, action })} title="Show these runs">
          {count(counts[action])} {action}
        </a>
      ))}
      {fired.length === 0 && (
        <span class="muted">Has not fired{(filter.since ?? filter.until) && " in this period"}</span>
      )}
    </div>
  );
}

function Versions({ rule, filter }: { rule: RuleDetail; filter: Query }): VNode {
  const titleOf = ({ written, last }: Version, i: number): string => {
    if (i === 0 && !rule.removed) return "Now in force";
    return `${written ? "Earlier" : "Version not recorded"}${last === undefined ? "" : `, last fired ${moment(last)}`}`;
  };
  return (
    <details class="versions">
      <summary>{count(rule.versions.length, "version")}</summary>
      <ol>
        {rule.versions.map((version, i) => (
          <li key={version.version} class="version">
            <div class="rule-text">
              <div class="label">{titleOf(version, i)}</div>
              {version.written && <Clauses written={version.written} lets={version.let} />}
            </div>
            <CountLinks counts={version} filter={{ ...filter, version: version.version }} />
          </li>
        ))}
      </ol>
    </details>
  );
}

/** As it is now, whatever the page's period. */
function Use({ within, nearest, amongLatest }: LimitUse): VNode {
  const window = within ? `in the last ${within}` : "so far";
  return (
    <div class="use">
      <div class="label">
        {nearest.length > 0 ? `Used ${window}` : `Nothing used ${window}`}
        {amongLatest && `, by the fullest of the latest ${count(amongLatest, "call")}`}
      </div>
      {nearest.map(({ per, used, max }) => (
        <div key={per} class="use-count" data-tone={max !== undefined && used >= max ? "bad" : "model"}>
          <span class="ellipsis">
            <Inline text={per ?? "All calls"} />
          </span>
          {max === undefined ? <span /> : <Meter used={used} max={max} />}
          <span class="figure">{max === undefined ? count(used) : `${count(used)} of ${count(max)}`}</span>
        </div>
      ))}
    </div>
  );
}
