// A client's tools, in any dialect. Whatever its form on the wire, a tool that the client runs becomes a plain function
// with a name and an object of arguments, so that every model can call it and rules can read the call.
import { fingerprint } from "../../base/hash.ts";
import { type JsonObject, type JsonSchema, tryParse } from "../../base/json.ts";
import type { ReplyCall, ToolSpec } from "../model.ts";
import { asFields, asText } from "../wire/json.ts";
import type { Field } from "./field.ts";

export const TOOL_NAME = /^[a-zA-Z0-9_-]{1,64}$/;

/** How the client knows a tool. Its calls go back in this form. */
export type ToolForm = { type: string; name: string; namespace?: string };

/** Whether the agent declares a tool of this name. */
export type IsDeclared = (name: string) => boolean;

/** Tools in this namespace are OpenAI's ordinary ones, which most clients send with none. */
const DEFAULT_NAMESPACE = "functions";

/**
 * The name that rules and the model use. A tool in a namespace is `namespace__name`. But if the agent declares only the
 * plain name, it is that tool, so that a namespace never takes a tool away from its rules.
 */
export function nameIn(namespace: string | undefined, name: string, isDeclared?: IsDeclared): string {
  if (!namespace || namespace === DEFAULT_NAMESPACE) return name;
  const joined = `${namespace.replace(/__$/, "")}__${name}`;
  const full = TOOL_NAME.test(joined)
    ? joined
    : `${joined.replace(/[^\w-]/g, "_").slice(0, 55)}_${fingerprint(joined).slice(0, 8)}`;
  return isDeclared?.(name) && !isDeclared(full) ? name : full;
}

export class ClientTools {
  /** The tools that the provider would run, as they were sent. */
  readonly hosted: Field[] = [];
  /** By the name that rules and the model use. */
  readonly forms = new Map<string, ToolForm>();
  readonly #specs = new Map<string, ToolSpec>();
  readonly #isDeclared: IsDeclared | undefined;

  constructor(isDeclared?: IsDeclared) {
    this.#isDeclared = isDeclared;
  }

  get specs(): ToolSpec[] {
    return [...this.#specs.values()];
  }

  /** With `mayReplace`, a tool that is already listed gets this definition. Two tools never share a name. */
  add(source: Field, form: ToolForm, tool: Omit<ToolSpec, "name">, mayReplace = false): void {
    const field = source.at("name");
    if (!TOOL_NAME.test(form.name)) field.refuse("must be 1 to 64 letters, digits, _ or -.");
    const name = nameIn(form.namespace, form.name, this.#isDeclared);
    const other = this.forms.get(name);
    if (other && nameIn(other.namespace, other.name) !== nameIn(form.namespace, form.name)) {
      const full = nameIn(form.namespace ?? other.namespace, form.name);
      field.refuse(`two tools would be the agent's "${name}". Declare one in the agent by its full name, "${full}".`);
    }
    if (other && !mayReplace) field.refuse(`another tool is named "${name}".`);
    this.forms.set(name, form);
    this.#specs.set(name, { name, ...tool });
  }

  /** The name of the tool that `choice` names. A choice may leave the namespace out, if that leaves no doubt. */
  nameOf(choice: Field): string {
    const written = choice.at("name").text();
    const name = nameIn(choice.at("namespace").given?.text(), written, this.#isDeclared);
    if (this.forms.has(name)) return name;
    const [only, another] = [...this.forms].filter(([, form]) => form.name === written);
    return only && !another ? only[0] : choice.at("name").refuse("names none of the request's tools.");
  }
}

export function readFunction(definition: Field, schemaKey: string): Omit<ToolSpec, "name"> {
  const input = definition.at(schemaKey).given?.object() ?? { type: "object", properties: {} };
  return { description: definition.at("description").given?.text() ?? "", input };
}

/** A custom tool takes free text, which becomes its one argument, `input`. `grammar` has `syntax` and `definition`. */
export function readCustom(definition: Field, grammar: Field): Omit<ToolSpec, "name"> {
  const syntax = grammar.at("syntax").given?.oneOf("lark", "regex");
  const rules = syntax && grammar.at("definition").text();
  const lark = syntax === "lark" ? ` It must fit this Lark grammar:\n${rules}` : "";
  const input = {
    type: "string",
    description: `The raw text that the tool takes, exactly as it is to get it.${lark}`,
    ...(syntax === "regex" && { pattern: `^(?:${rules})$` }),
  };
  return {
    description: definition.at("description").given?.text() ?? "",
    input: objectOf({ input }, ["input"]),
  };
}

/** The arguments of a custom tool's call in a history. */
export function customArguments(input: Field): JsonObject {
  return { input: input.text() };
}

/** The free text of a custom tool's call. */
export function customInput(call: ReplyCall): string {
  return asText(asFields(tryParse(call.arguments)).input);
}

export function objectOf(properties: Record<string, JsonSchema>, required: readonly string[]): JsonSchema {
  return { type: "object", properties, required, additionalProperties: false };
}

/** For a tool that the client runs, but that only its own provider's models know how to call. */
export function refuseTool(tool: Field): never {
  const problem = "only its own provider's models can call this tool. Declare its actions as function tools.";
  return tool.at("type").refuse(problem, { code: "unsupported" });
}
