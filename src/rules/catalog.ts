// The tools that rules can name: one by its name, or several as `tag:NAME` or `$effects`.
import { abbreviate, didYouMean } from "../base/text.ts";
import { EFFECTS, type ReadyTool, schemaFaultOf, TAG, type Toolbox } from "../tools/toolbox.ts";
import { ANY, fromSchema, type Type, union } from "./cel/types.ts";

export type ToolInfo = {
  name: string;
  labels: readonly string[];
  args: Type;
  result: Type;
  /** For a sub-agent: its tools, and those of its own sub-agents. */
  within: readonly ToolInfo[];
  /** Absent for a tool with faults. */
  ready?: ReadyTool;
};

export class Catalog {
  /** The agent's own tools. */
  readonly own: Catalog;
  readonly #tools = new Map<string, ToolInfo>();
  #family: Catalog | undefined;

  /** `toolbox` is absent if tools have faults. Rules are then checked against the `names` alone. */
  static of(names: readonly string[], toolbox: Toolbox | undefined): Catalog {
    const unchecked = (name: string): ToolInfo => ({ name, labels: [name], args: ANY, result: ANY, within: [] });
    return new Catalog(toolbox ? [...toolbox.values()].map(infoOf) : names.map(unchecked));
  }

  private constructor(tools: readonly ToolInfo[], own?: Catalog) {
    this.own = own ?? this;
    this.#family = own && this;
    for (const tool of tools) this.#tools.set(tool.name, merge(this.#tools.get(tool.name), tool));
  }

  /** The agent's tools and all its sub-agents', for a guard that they inherit. Tools with one name count as one. */
  get family(): Catalog {
    this.#family ??= new Catalog(
      [...this.#tools.values()].flatMap((tool) => [tool, ...tool.within]),
      this,
    );
    return this.#family;
  }

  get names(): string[] {
    return [...this.#tools.keys()];
  }

  get(name: string): ToolInfo | undefined {
    return this.#tools.get(name);
  }

  /** Whether the label stands for any number of tools. A tool that really has such a name takes precedence. */
  isGroup(label: string): boolean {
    return (label === EFFECTS || label.startsWith(TAG)) && !this.#tools.has(label);
  }

  /** Nothing says that an undeclared tool, such as a gateway client's, is read-only. So it is an effect. */
  labelsOf(name: string): readonly string[] {
    return this.#tools.get(name)?.labels ?? [name, EFFECTS];
  }

  /** The names of the tools that the label stands for. */
  select(label: string): string[] {
    return this.isGroup(label) ? this.names.filter((name) => this.labelsOf(name).includes(label)) : [label];
  }

  /** Why a rule cannot use the label, if it cannot. `others` are further words that it could have meant. */
  faultIn(label: string, others: readonly string[] = []): string | undefined {
    const ready = this.#tools.get(label)?.ready;
    const fault = ready && schemaFaultOf(ready);
    if (!fault) return this.faultInName(label, others);
    return `${label} has a faulty schema, which a rule could not rely on. ${fault} To bind it all the same, give it a tag and name that.`;
  }

  /** Why the label names no tool, if it does not. */
  faultInName(label: string, others: readonly string[] = []): string | undefined {
    if (this.#tools.has(label) || others.includes(label)) return undefined;
    if (this.isGroup(label)) return /^tag:(\s|$)/.test(label) ? 'Write a tag as "tag:NAME", with no space.' : undefined;
    const shown = abbreviate(label, 80);
    if (this.family.get(label))
      return `"${shown}" is a sub-agent's tool. Only a guard with "inherit: true" can name it.`;
    if (this.#tags().includes(TAG + label)) return `There is no tool "${shown}". For the tag, write "${TAG}${shown}".`;
    return `There is no tool "${shown}".${didYouMean(shown, [...this.names, EFFECTS, ...others])}`;
  }

  /** A tag that no tool has is no fault, since a file of rules may be shared by agents with different tools. */
  noteOn(label: string): string | undefined {
    if (!this.isGroup(label) || label === EFFECTS || this.#tags().includes(label)) return undefined;
    return `No tool has the tag "${label.slice(TAG.length)}".${didYouMean(label, this.#tags())}`;
  }

  #tags(): string[] {
    return [...this.#tools.values()].flatMap(({ labels }) => labels.filter((label) => label.startsWith(TAG)));
  }
}

function infoOf(ready: ReadyTool): ToolInfo {
  const { name, labels, input, output, subTools } = ready;
  const within = [...(subTools?.values() ?? [])].map(infoOf).flatMap((tool) => [tool, ...tool.within]);
  return { name, labels, args: fromSchema(input.json), result: fromSchema(output?.json), within, ready };
}

function merge(a: ToolInfo | undefined, b: ToolInfo): ToolInfo {
  if (!a) return b;
  const [args, result] = [union([a.args, b.args]), union([a.result, b.result])];
  return { ...a, args, result, labels: [...a.labels, ...b.labels], within: [...a.within, ...b.within] };
}
