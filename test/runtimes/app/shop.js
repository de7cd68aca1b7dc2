// Tools and rules that between them need CEL, RE2, time zones, both kinds of schema, a fresh read, a limit and a person.
import { tool } from "bylaw";
import { z } from "zod";

export const tools = {
  get_order: tool({
    description: "Reads an order",
    readOnly: true,
    input: { type: "object", properties: { id: { type: "string", pattern: "^\\w+-\\d+$" } }, required: ["id"] },
    run: ({ id }) => ({ id, status: id === "A-0" ? "open" : "paid", placed: "2024-03-01T23:30:00Z" }),
  }),
  refund: tool({
    description: "Refunds an order",
    input: z.object({ order: z.string(), amount: z.number().positive() }),
    run: ({ amount }) => ({ refunded: amount }),
  }),
};

export const rules = [
  { id: "our-order", on: "refund", require: 'args.order.matches("^A-[[:digit:]]+$")' },
  { id: "paid", on: "refund", require: 'fresh("get_order", {"id": args.order}).status == "paid"' },
  {
    id: "second-of-the-month",
    on: "refund",
    require: '(timestamp(fresh("get_order", {"id": args.order}).placed) + duration("1h")).getDate("Asia/Tokyo") == 2',
  },
  { id: "once", on: "refund", limit: { per: "args.order", max: 1 } },
  { id: "large", on: "refund", when: "args.amount > 500", approve: true },
];
