// The agent's rules, and how often each has fired.
import type { VNode } from "preact";
import { useContext, useEffect, useRef } from "preact/hooks";
import { isObject } from "../../src/base/json.ts";
import { describeNeed } from "../../src/log/signatures.ts";
import type { RuleCount, RuleInfo, RuleStats } from "../../src/server/api.ts";
import { Agent } from "../api/agent.ts";
import { useLive } from "../api/poll.ts";
import { href, type Query, replaceRoute, withQuery } from "../route.ts";
import { count } from "../ui/format.ts";
import { Badge, Empty, Loading, type Tone, useTitle } from "../ui/parts.tsx";
import { Inline, Prose } from "../ui/text.tsx";
import "./rules.css";

const SAMPLES = ["50", "200", "1000"];

const SERIES: readonly { key: Exclude<keyof RuleCount, "id">; tone: Tone; legend: string }[] = [
  { key: "denied", tone: "bad", legend: "Denied" },
  { key: "held", tone: "warn", legend: "Held for a person" },
  { key: "warned", tone: "review", legend: "Warned only" },
  { key: "owed", tone: "tool", legend: "Calls owed" },
];

const totalOf = (counts: RuleCount): number => SERIES.reduce((sum, { key }) => sum + counts[key], 0);

export function Rules({ query }: { query: Query }): VNode {
  useTitle("Rules");
  const sample = query.runs ?? "200";
  const { data, error } = useLive<RuleStats>(withQuery("rules", { runs: sample }));
  const agent = useContext(Agent);
  const rules = data?.rules.toSorted((a, b) => totalOf(b) - totalOf(a)) ?? [];
  const most = Math.max(1, ...rules.map(totalOf));

  return (
    <div class="page wide">
      <header class="page-head">
        <div>
          <h1>Rules</h1>
          <p class="muted">How often each rule fired{data && `, in ${count(data.runs, "run")}`}.</p>
        </div>
        <select
          aria-label="Runs to count"
          value={sample}
          onChange={(event) => replaceRoute(href("rules", { runs: event.currentTarget.value }))}
        >
          {SAMPLES.map((size) => (
            <option key={size} value={size}>
              Latest {count(Number(size), "run")}
            </option>
          ))}
        </select>
      </header>
      {!data && <Loading error={error} />}
      {data?.rules.length === 0 && (
        <Empty icon="rules" title="This agent has no rules">
          Add some under <code>rules</code> in its definition.
        </Empty>
      )}
      {rules.length > 0 && (
        <section class="panel" aria-label="Firings by rule">
          <header class="legend">
            {SERIES.map(({ key, tone, legend }) => (
              <span key={key}>
                <span class="swatch" data-tone={tone} />
                {legend}
              </span>
            ))}
          </header>
          <ul>
            {rules.map((counts) => (
              <Rule
                key={counts.id}
                counts={counts}
                most={most}
                info={agent?.rules.find(({ id }) => id === counts.id)}
                isTarget={counts.id === query.rule}
              />
            ))}
          </ul>
        </section>
      )}
      {agent && agent.principles.length > 0 && (
        <section class="panel">
          <header>
            <h2>Principles</h2>
          </header>
          <ul>
            {agent.principles.map((principle) => (
              <li key={principle}>
                <Prose text={principle} />
              </li>
            ))}
          </ul>
        </section>
      )}
    </div>
  );
}

type RuleProps = { counts: RuleCount; most: number; info: RuleInfo | undefined; isTarget: boolean };

function Rule({ counts, most, info, isTarget }: RuleProps): VNode {
  const row = useRef<HTMLLIElement>(null);
  useEffect(() => {
    if (isTarget) row.current?.focus();
  }, [isTarget]);
  const fired = SERIES.filter(({ key }) => counts[key] > 0);
  const { id: _id, on: _on, call: _call, approve, ...others } = info?.written ?? {};
  const clauses = isObject(approve) ? { ...others, approve: describeNeed({ count: 1, ...approve }) } : others;

  return (
    <li class="rule" aria-current={isTarget} tabIndex={-1} ref={row}>
      <div>
        <div class="actions">
          <h2>
            <code>{counts.id}</code>
          </h2>
          {info && <Badge label={info.kind} tone="neutral" />}
          <code class="muted">{info?.tools.join(", ")}</code>
        </div>
        <dl>
          {Object.entries(clauses).map(([key, value]) => (
            <>
              <dt>{key}</dt>
              <dd>
                <Inline text={typeof value === "string" ? value : JSON.stringify(value)} length={2000} />
              </dd>
            </>
          ))}
        </dl>
      </div>
      <div class="firings">
        <div class="stack">
          {fired.map(({ key, tone }) => (
            <span key={key} data-tone={tone} style={{ width: `${(100 * counts[key]) / most}%` }} />
          ))}
        </div>
        <p class="muted">{fired.map(({ key }) => `${count(counts[key])} ${key}`).join(", ") || "Has not fired"}</p>
      </div>
    </li>
  );
}
