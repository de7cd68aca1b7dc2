import type { VNode } from "preact";
import type { Breach } from "../../src/log/events.ts";
import { RuleLink } from "../rules/link.tsx";
import { Icon } from "../ui/icon.tsx";
import type { Tone } from "../ui/parts.tsx";
import { Inline, InlineData, Prose } from "../ui/text.tsx";

/** A rule with no message of its own quotes its test to the model. The page has a row for that. */
export function withoutTest(message: string, rule: string, test: string | undefined): string {
  return message.replace(`The rule "${rule}" requires: ${test}.`, "").trim();
}

/** Why a rule did not hold: what it tests, and each value that it read. */
export function Explanation({ breach, tone = "bad" }: { breach: Breach; tone?: Tone }): VNode {
  const { rule, message, test, saw = {}, error } = breach;
  const said = withoutTest(message, rule, test);
  return (
    <div class="explanation" data-tone={tone}>
      <div class="explanation-head">
        <Icon name="rules" />
        <RuleLink rule={rule} />
        {said && <Prose text={said} />}
      </div>
      {(test || error) && (
        <dl>
          {test && (
            <>
              <dt>Requires</dt>
              <dd>
                <code>
                  <Inline text={test} length={5000} />
                </code>
              </dd>
            </>
          )}
          {Object.keys(saw).length > 0 && (
            <>
              <dt>Saw</dt>
              <dd>
                <table>
                  <tbody>
                    {Object.entries(saw).map(([expression, value]) => (
                      <tr key={expression}>
                        <th scope="row">
                          <code>
                            <Inline text={expression} />
                          </code>
                        </th>
                        <td>
                          <InlineData value={value} />
                        </td>
                      </tr>
                    ))}
                  </tbody>
                </table>
              </dd>
            </>
          )}
          {error && (
            <>
              <dt>Error</dt>
              <dd>
                <Prose text={error} />
              </dd>
            </>
          )}
        </dl>
      )}
    </div>
  );
}
