// The same rules with no model, as another loop would use them.
import { policy } from "bylaw/policy";
import { rules, tools } from "./shop.js";

const shop = policy({
  tools: { ...tools, send_mail: { description: "Sends mail", input: { properties: { to: { type: "string" } } } } },
  rules: [...rules, { id: "known-address", on: "send_mail", require: "said(args.to)" }],
});

export const check = ({ call, messages }) => shop.check(call, { messages });
