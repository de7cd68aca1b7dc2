import { createContext } from "preact";
import type { AgentInfo } from "../../src/server/api.ts";

/** The agent that the server serves, once it has been read. */
export const Agent = createContext<AgentInfo | undefined>(undefined);
