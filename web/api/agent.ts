import { createContext } from "preact";
import type { AgentInfo, Me } from "../../src/server/api.ts";

/** The agent that the server serves, once it has been read. */
export const Agent = createContext<AgentInfo | undefined>(undefined);

/** Who is signed in. */
export const Viewer = createContext<Me | undefined>(undefined);
