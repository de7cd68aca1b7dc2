// The parts of a call's evidence: rules with the values that they saw, the results that they read, and limits.
import type { VNode } from "preact";
import { toBillionths } from "../../src/base/decimal.ts";
import type { Fact, LimitUse, RuleReport } from "../../src/server/runs/card-schemas.ts";
import { RuleLink } from "../rules/link.tsx";
import { withoutTest } from "../run/breach.tsx";
import { duration } from "../ui/format.ts";
import { Icon, type IconName } from "../ui/icon.tsx";
import { Badge, Meter, type Tone } from "../ui/parts.tsx";
import { Inline, InlineData, Prose } from "../ui/text.tsx";
import { Ago } from "../ui/time.tsx";
import "./grounds.css";

export const NOT_RECORDED = "An earlier release of Bylaw checked this call, and did not record what its rules read.";

const MARKS = {
  held: { icon: "paused", tone: "warn" },
  warned: { icon: "warning", tone: "bad" },
  passed: { icon: "done", tone: "good" },
  skipped: { icon: "stopped", tone: "neutral" },
} satisfies Record<string, { icon: IconName; tone: Tone }>;

const DAY_MS = 86_400_000;
const AMOUNT = new Intl.NumberFormat("en", { maximumFractionDigits: 9 });

type RuleProps = {
  report: RuleReport;
  as: keyof typeof MARKS;
  /** A few words beside its name. */
  remark?: string;
};

/** A rule as it was written, and each value that it read. */
export function Rule({ report, as, remark }: RuleProps): VNode {
  const { rule, written, saw, message, error, critique } = report;
  const { description, source, when, require, judge, limit, confirm, inheritedFrom } = written;
  const { icon, tone } = MARKS[as];
  const said = message && withoutTest(message, rule, require);
  const tests = Object.entries({ When: when, ...(as !== "skipped" && { Requires: require, Limit: limit }) });
  return (
    <li class="ground-rule" data-tone={tone}>
      <div class="ground-name">
        <Icon name={icon} />
        <RuleLink rule={rule} isInherited={inheritedFrom !== undefined} />{" "}
        {remark && <span class="muted">{remark}</span>}
      </div>
      {/* The message of a confirmation is what the model is told if the user declines. */}
      {said && <Prose text={confirm && as === "held" ? `If declined: ${said}` : said} />}
      {(description || source) && (
        <p class="muted">
          <Inline text={[description, source].filter(Boolean).join(" · ")} length={2000} />
        </p>
      )}
      {judge && as !== "skipped" && <Prose text={[`Judged by: ${judge}`, critique].filter(Boolean).join("\n")} />}
      {error && <Prose text={`It could not be checked: ${error}`} />}
      <dl>
        {tests.map(
          ([label, test]) =>
            test && (
              <>
                <dt>{label}</dt>
                <dd>
                  <code>
                    <Inline text={test} length={2000} />
                  </code>
                </dd>
              </>
            ),
        )}
        {Object.entries(saw).map(([label, value], i) => (
          <>
            {i === 0 && <dt>Saw</dt>}
            <dd>
              <code>
                <Inline text={label} /> ={" "}
              </code>
              <InlineData value={value} />
            </dd>
          </>
        ))}
      </dl>
    </li>
  );
}

export function Facts({ facts }: { facts: readonly Fact[] }): VNode {
  return (
    <ul class="ground-list">
      {facts.map(({ tool, args, result = null, error, at, isFresh }) => (
        <li class="ground-fact">
          <p>
            <code>
              <strong>
                <Inline text={tool} />
              </strong>
            </code>{" "}
            <InlineData value={args} length={200} />
          </p>
          {error === undefined ? <InlineData value={result} length={1200} /> : <Prose text={`It failed: ${error}`} />}
          <p class="meta">
            <span>
              {isFresh ? "Read by a rule" : "Looked up"} {at === undefined ? "at an unknown time" : <Ago at={at} />}
            </span>
          </p>
        </li>
      ))}
    </ul>
  );
}

export function Limits({ limits }: { limits: readonly LimitUse[] }): VNode {
  return (
    <ul class="ground-list">
      {limits.map((limit) => (
        <Limit key={limit.rule} {...limit} />
      ))}
    </ul>
  );
}

function Limit({ rule, description, per, windowMs, amount, max, used: then, now }: LimitUse): VNode {
  const used = now ?? then;
  const isOver = max !== undefined && toBillionths(used) + toBillionths(amount) > toBillionths(max);
  const words = [
    `${AMOUNT.format(used)}${max === undefined ? "" : ` of ${AMOUNT.format(max)}`} used`,
    per === undefined ? "" : ` for ${per}`,
    windowMs === undefined ? "" : ` in the last ${windowMs === DAY_MS ? "24 h" : duration(windowMs)}`,
    used === then ? "" : ` (${AMOUNT.format(then)} when it was checked)`,
    `. This call adds ${AMOUNT.format(amount)}.`,
  ];
  return (
    <li class="ground-limit" data-tone={isOver ? "bad" : "model"}>
      <div class="ground-name">
        <RuleLink rule={rule} /> {isOver && <Badge tone="bad" icon="warning" label="No room for this call" />}
        {max === undefined && <span class="muted">only warns</span>}
      </div>
      {description && (
        <p class="muted">
          <Inline text={description} length={2000} />
        </p>
      )}
      {max !== undefined && <Meter used={used} adds={amount} max={max} />}
      <p>
        <Inline text={words.join("")} length={600} />
      </p>
    </li>
  );
}
