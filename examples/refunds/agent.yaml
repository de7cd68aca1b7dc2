# yaml-language-server: $schema=../../agent.schema.json
name: refunds
model: openai:gpt-5.5
instructions: You handle refunds for a shop's customers. Amounts are in whole dollars.

tools:
  - module: ./tools.ts
    hidden: [get_payment]
    tags:
      money: [refund]
      untrusted: [read_delivery_note]

include: [./payments.yaml]

let:
  # Read again at every check, so a chargeback during a wait still stops the refund.
  payment: 'fresh("get_payment", {"order": args.order})'

rules:
  # This comes first, so that the next message never describes someone else's order.
  - id: own-order
    on: refund
    require: payment.customer == context.customer
    message: This customer has no order {{ args.order }}.

  - id: refund-what-was-paid
    on: refund
    require: payment.status == "paid" && args.amount <= payment.amount
    message: Only what was paid can be refunded. This payment of ${{ payment.amount }} is {{ payment.status }}.

  - id: refund-once
    on: refund
    limit: { per: args.order, max: 1 }
    message: Order {{ args.order }} has already had a refund.

  - id: customer-agrees
    on: refund
    confirm: Refund ${{ args.amount }} on order {{ args.order }} to the card ending in {{ payment.card }}?
