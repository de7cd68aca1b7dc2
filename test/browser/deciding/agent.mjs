// The agent file of the servers and workers in the decision tests.
import { desk } from "./desk.mjs";

export default desk({ ledger: process.env.LEDGER });
