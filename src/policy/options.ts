// The public types of a policy, its checks and their verdicts.
import type { Json } from "../base/json.ts";
import type { Breach } from "../log/events.ts";
import type { RuleOptions } from "../rules/definition.ts";
import type { AgentOptions, Tools } from "../run/options.ts";

type AgentKeys = "name" | "principles" | "reviewer" | "reviewerSettings" | "store" | "onEvent";

/** What decides how the conversation and the call are read. */
export type ReadingOptions = {
  /** Matches the text of a result that means failure. */
  toolErrors?: RegExp;
  /** By default a call of a tool that is not in `tools` is `invalid`. With "allow" it is an effect with any arguments. */
  undeclaredTools?: "allow" | "refuse";
};

export type PolicyOptions<T extends Tools = Tools> = Pick<AgentOptions, AgentKeys> &
  ReadingOptions & {
    /** A tool needs `run` only if a rule reads it with `fresh()`. */
    tools?: T;
  } & Pick<RuleOptions<NoInfer<T>>, "rules" | "let">;

export type ProposedCall = {
  tool: string;
  /** An object, or its JSON text as the model wrote it. */
  args?: unknown;
  /** The call's id in `messages`. Without one, the call is looked for by its tool and arguments. */
  id?: string;
};

export type AnswerOptions = {
  /** The conversation so far, as Chat Completions, Responses or Anthropic Messages: a list, or a request's body. */
  messages?: readonly unknown[] | object;
  /** Facts from the caller that rules can trust. */
  context?: Json;
  signal?: AbortSignal;
};

export type CheckOptions = AnswerOptions & {
  /** The `held` verdicts on this call that a person has said yes to. */
  granted?: readonly Held[];
  /** An idempotency key. Checks of the same tool and arguments under one key count once against a limit. */
  key?: string;
  /** Reserves nothing, so an `allowed` verdict is only a forecast. */
  dryRun?: boolean;
};

type Remarks = {
  /** Breaches of rules with `mode: warn`. */
  warnings?: Breach[];
  /** The ids of the duties and answer guards, and "principles" if there are any. Only `checkAnswer` applies those. */
  notChecked?: string[];
};

/** The call waits for a person. It is plain JSON, so it can be stored until they decide. */
export type Held = Remarks & {
  outcome: "held";
  /** An approval is an operator's to give, and a confirmation the user's. */
  kind: "approval" | "confirmation";
  /** The first of `rules`. */
  rule: string;
  rules: string[];
  /** For the approver or, if the user does not confirm, for the model. */
  message?: string;
  /** For a confirmation: what to ask the user. */
  question?: string;
  /** After this time, in milliseconds since 1970, a yes no longer counts. */
  expiresAt?: number;
  /** The arguments to show: those that the tool would get. */
  args: Json;
  /** The call as it was proposed. A yes counts for no other. */
  call: { tool: string; args: Json };
  /** The call's result for the model, if the person says no. */
  toolResult: string;
};

export type Verdict =
  /** Its limits are reserved. Run the tool with `args`, which have passed its schema and its rules. */
  | (Remarks & { outcome: "allowed"; args: Json; rule?: undefined; message?: undefined })
  | (Remarks & {
      outcome: "denied" | "invalid";
      rule?: string;
      message: string;
      /** The call's result for the model: `message`, marked so that later checks know that the call did not run. */
      toolResult: string;
      /** For the operator: the expression that failed, and the values that it read. */
      breach?: Breach;
    })
  | Held;

export type AnswerVerdict = Pick<Remarks, "warnings"> &
  (
    | { outcome: "allowed"; rule?: undefined; message?: undefined }
    /** `message` tells the model what to do. `rule` is absent for a principle, or an answer in the wrong form. */
    | { outcome: "denied"; rule?: string; message: string; breach?: Breach }
  );

/** Every verdict is a value. A check throws only for faulty arguments, an abort, or a store that has failed. */
export type Policy = {
  /** Decides one call. It never runs that call's tool. */
  check(call: ProposedCall, options?: CheckOptions): Promise<Verdict>;
  /** Decides whether the model's answer may stand: by duties, answer guards and principles. */
  checkAnswer(text: string, options?: AnswerOptions): Promise<AnswerVerdict>;
  /** Frees the reviewer, tool servers and the store. */
  close(): Promise<void>;
};
