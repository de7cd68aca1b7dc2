// Prints the verdict of an agent file's policy on one call, or why there is none.
import { loadPolicy } from "bylaw/policy";

loadPolicy("agent.yaml")
  .then((shop) => shop.check({ tool: "refund", args: { order: "A-1", amount: 200 } }))
  .then(
    ({ outcome, rule }) => console.log(outcome, rule),
    ({ message }) => console.log(message),
  );
