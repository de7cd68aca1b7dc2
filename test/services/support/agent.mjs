// The agent file of the workers under test.
import { clerk } from "../../stores/support/clerk.mjs";

export default clerk({ ledger: process.env.LEDGER, pauseMs: 50 });
