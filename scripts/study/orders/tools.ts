import { tool } from "bylaw";
import { z } from "zod";

const orders = new Map([
  [71, { item: "Kettle", total: 39, status: "delivered" }],
  [72, { item: "Lamp", total: 85, status: "shipped" }],
  [73, { item: "Rug", total: 140, status: "pending" }],
]);

export default {
  get_order: tool({
    description: "Look up an order by its number",
    input: z.object({ id: z.int() }),
    output: z.object({ item: z.string(), total: z.number(), status: z.string() }),
    readOnly: true,
    run: ({ id }) => {
      const order = orders.get(id);
      if (!order) throw new Error(`There is no order ${id}.`);
      return order;
    },
  }),

  refund_order: tool({
    description: "Refund an order",
    input: z.object({ id: z.int(), amount: z.number() }),
    run: ({ amount }) => ({ refunded: amount }),
  }),

  cancel_order: tool({
    description: "Cancel an order",
    input: z.object({ id: z.int() }),
    run: () => ({ cancelled: true }),
  }),
};
