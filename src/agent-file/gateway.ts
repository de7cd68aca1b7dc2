// The `gateway` option, which an agent file and `server()` share.
import * as shape from "../base/shape.ts";
import { checkModel, type ModelChoice } from "../models/resolve.ts";

export type GatewayOptions = {
  /** The hosted tools that a request may carry, by type, such as `web_search`. The provider runs them, past every rule. */
  hostedTools?: readonly string[];
  /** Clients' tools whose arguments are the final answer, such as `final_result`. They are held to the answer's checks. */
  answerTools?: readonly string[];
  /** Whether a request may offer tools that the agent does not declare. By default it may. */
  undeclaredTools?: "allow" | "refuse";
  /** The model that answers requests for embeddings. */
  embeddings?: ModelChoice;
};

export const gatewayShape = shape.fields({
  hostedTools: shape.listOf(shape.text),
  answerTools: shape.listOf(shape.text),
  undeclaredTools: shape.oneOf("allow", "refuse"),
  embeddings: checkModel,
});
