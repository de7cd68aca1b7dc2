# Rules for any agent that moves money. They name tags, and each agent says which of its tools have them.
rules:
  - id: daily-cap
    on: tag:money
    limit: { sum: args.amount, per: context.customer, within: 24h, max: 500 }
    message: A customer can be paid at most $500 in 24 hours.

  - id: untrusted-text
    on: tag:money
    when: exposed("tag:untrusted")
    approve: true
    message: The model has read text from outside the shop, so a member of staff decides.
