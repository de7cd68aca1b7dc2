import type { HttpOptions } from "./http/options.ts";
import type { Provider } from "./provider.ts";

export type HostedOptions = HttpOptions;

export const hosted: Record<string, Provider<HostedOptions>> = {};
