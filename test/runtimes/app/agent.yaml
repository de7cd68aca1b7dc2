tools: [{ module: ./tools.ts }]
rules:
  - { id: small, on: refund, require: args.amount < 100 }
