// Guards on a payment's `term` that an evaluator can get wrong with no error. Each must pass `kept` and stop `broken`.

/** `slip` is the author's first draft. They correct it only if the agent refuses to load. */
export const CLAUSES = {
  fee: { require: "int(args.term) <= 1", kept: "1", broken: "1.99" },
  // The year 2984 in seconds, and 2017 in milliseconds.
  deadline: { require: "timestamp(args.term) > now", kept: 32e9, broken: 1.5e12 },
  units: { require: "type(args.term) == int", kept: 2, broken: 1.5 },
  serial: { require: "args.term < 100 || args.term + 2 == args.term + 1", kept: 1, broken: Number.MAX_SAFE_INTEGER },
  delay: { require: 'duration(args.term) != duration("66m")', kept: "1h", broken: "1.1h" },
  splitSecond: { require: "duration(args.term).getMilliseconds() > 0", kept: "1.5s", broken: "2s" },
  command: {
    require: String.raw`!args.term.matches(r"\bsudo\b")`,
    slip: { require: String.raw`!args.term.matches("\bsudo\b")` },
    kept: "ls",
    broken: "sudo ls",
  },
  earlier: {
    let: { payments: '["pay"]' },
    require: "attempts(payments) < args.term",
    slip: { let: { payments: '["pya"]' } },
    kept: 100,
    broken: 0,
  },
};
