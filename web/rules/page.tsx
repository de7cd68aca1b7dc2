// The agent's rules, and how often each has fired.
import type { VNode } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { groupBy } from "../../src/base/group.ts";
import type { RuleStats } from "../../src/server/api.ts";
import { Agent } from "../api/agent.ts";
import { useLive, useRevision } from "../api/poll.ts";
import { href, type Query, replaceRoute, withQuery } from "../route.ts";
import { count } from "../ui/format.ts";
import { Caution, Empty, Loading, Problem, useTitle } from "../ui/parts.tsx";
import { Inline, Prose } from "../ui/text.tsx";
import { linkedRule } from "./link.tsx";
import { PeriodPicker, spanOf } from "./period.tsx";
import { Rule, SERIES, totalOf } from "./rule.tsx";
import "./rules.css";

export function Rules({ query }: { query: Query }): VNode {
  useTitle("Rules");
  // The period moves on only when something has changed, or else an idle page would ask again every minute.
  const now = useMemo(Date.now, [useRevision(), query.period]);
  const span = spanOf(query, now);
  const { data, error, isStale } = useLive<RuleStats>(withQuery("rules", { ...span, since: span.since ?? "0" }));
  const agent = useContext(Agent);
  const rules = data?.details ?? [];
  const most = Math.max(1, ...rules.map(totalOf));
  const target = linkedRule(rules, query);

  return (
    <div class="page wide" aria-busy={isStale}>
      <header class="page-head">
        <div>
          <h1>Rules</h1>
          <p class="muted">How often each rule fired. A count opens the runs behind it.</p>
        </div>
        <PeriodPicker
          query={query}
          onChange={(change) => replaceRoute(href("rules", { ...query, rule: undefined, ...change }))}
        />
      </header>
      {data ? <Problem message={error} /> : <Loading error={error} />}
      {data?.scanned && (
        <Caution text={`This store has no index, so only its latest ${count(data.scanned, "run")} are counted.`} />
      )}
      {data && rules.length === 0 && (
        <Empty icon="rules" title="This agent has no rules">
          Add some under <code>rules</code> in its definition.
        </Empty>
      )}
      {[...groupBy(rules, ({ subAgent }) => subAgent)].map(([subAgent, own], i) => (
        <section key={subAgent} class="panel" aria-label={subAgent ? `Rules of ${subAgent}` : "Firings by rule"}>
          <header class="rules-head">
            <h2>{subAgent ? <Inline text={`Sub-agent ${subAgent}`} /> : "This agent"}</h2>
            {i === 0 && <Legend />}
          </header>
          <ul>
            {own
              .toSorted((a, b) => Number(a.removed ?? false) - Number(b.removed ?? false) || totalOf(b) - totalOf(a))
              .map((rule) => (
                <Rule key={rule.id} rule={rule} span={span} most={most} isTarget={rule === target} />
              ))}
          </ul>
        </section>
      ))}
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

function Legend(): VNode {
  return (
    <div class="legend">
      {SERIES.map(({ action, tone, legend }) => (
        <span key={action}>
          <span class="swatch" data-tone={tone} />
          {legend}
        </span>
      ))}
    </div>
  );
}
