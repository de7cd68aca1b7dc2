import type { VNode } from "preact";
import type { Breach } from "../../src/log/events.ts";
import { href } from "../route.ts";
import { Icon } from "../ui/icon.tsx";
import type { Tone } from "../ui/parts.tsx";
import { Inline, InlineData, Prose } from "../ui/text.tsx";

/** Why a rule did not hold: what it tests, and each value that it read. */
export function Explanation({ breach, tone = "bad" }: { breach: Breach; tone?: Tone }): VNode {
  const { rule, message, test, saw = {}, error } = breach;
  return (
    <div class="explanation" data-tone={tone}>
      <div class="explanation-head">
        <Icon name="rules" />
        <a href={href("rules", { rule })}>
          <code>{rule}</code>
        </a>
        <Prose text={message} />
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
