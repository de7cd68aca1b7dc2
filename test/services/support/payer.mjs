// The agent file of the workers in the tests of limits and confirmations.
import { setTimeout } from "node:timers/promises";
import { payer } from "../../stores/support/payer.mjs";

export default payer({ ledger: process.env.LEDGER, totalCap: 1000, reach: () => setTimeout(20) });
