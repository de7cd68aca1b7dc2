# yaml-language-server: $schema=../../../agent.schema.json
# Its rules read only the model's own look-ups, so a model that skips one is denied and has to recover.
name: orders
model: openai:gpt-5.5
instructions: You help a shop's customers with their orders. Be brief.

tools:
  - module: ./tools.ts

let:
  order: 'last("get_order", {"id": args.id})'

rules:
  - id: refund-what-was-delivered
    on: refund_order
    require: order.status == "delivered"
    message: Only a delivered order can be refunded.

  - id: refund-the-total
    on: refund_order
    require: args.amount == order.total
    message: A refund is for the order's total.

  - id: cancel-before-shipping
    on: cancel_order
    require: order.status == "pending"
    message: Only a pending order can be cancelled.
