# yaml-language-server: $schema=../../../agent.schema.json
name: shop
model: openai:gpt-5.5

tools:
  - schemas: ./tools.json

rules:
  # A look-up that threw must not satisfy this.
  - id: look-first
    on: refund
    require: 'called("get_order", {"order": args.order})'
    message: Look the order up first.

  # This reads a field, however the client writes its results.
  - id: refundable
    on: refund
    require: 'last("get_order", {"order": args.order}).refundable'

  # This passes in silence if the client's history is not understood.
  - id: refund-once
    on: refund
    require: 'attempts("refund", {"order": args.order}) == 0'
    message: That order has had its refund.
