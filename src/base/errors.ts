import type { ErrorCode } from "./codes.ts";

/** An error that users can act on: `message` gives the cause and the fix, so it is shown with no stack. */
export class BylawError extends Error {
  override name = "BylawError";
  /** Any string is allowed, because programs may throw errors with codes of their own. */
  readonly code: ErrorCode | (string & {});

  constructor(code: BylawError["code"], message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function hasCode(error: unknown, ...codes: readonly ErrorCode[]): error is BylawError {
  return error instanceof BylawError && codes.includes(error.code as ErrorCode);
}

/** A place in the options of `agent()`, which is also a place in an agent file. */
export type Path = readonly (string | number)[];

export type Fault = {
  path: Path;
  message: string;
  /** Where in the string at `path` the fault is, for expressions. */
  offset?: number;
  /** The last key of `path` is itself at fault, not its value. */
  atKey?: boolean;
};

/** Something in a definition that is allowed, but may not be what its author meant. */
export type Notice = Fault & { level: "note" | "warning" };

/** All the faults in a definition, one per line. */
export class DefinitionError extends BylawError {
  override name = "DefinitionError";
  readonly faults: readonly Fault[];

  constructor(faults: readonly Fault[]) {
    super("invalid_definition", faults.map(describeFault).join("\n"));
    this.faults = faults;
  }
}

export function throwFaults(faults: readonly Fault[]): void {
  if (faults.length > 0) throw new DefinitionError(faults);
}

/** Runs one part of a check, adding its faults to `faults`, so that the other parts are checked too. */
export function collectFaults<T>(faults: Fault[], check: () => T): T | undefined {
  try {
    return check();
  } catch (error) {
    if (!(error instanceof DefinitionError)) throw error;
    faults.push(...error.faults);
    return undefined;
  }
}

/** Whatever was thrown while loading the option at `path`, as faults under that path. */
export function faultsOf(error: unknown, path: Path): Fault[] {
  if (!(error instanceof DefinitionError)) return [{ path, message: messageOf(error) }];
  return error.faults.map((fault) => ({ ...fault, path: [...path, ...fault.path] }));
}

export function describeFault({ path, message }: Fault): string {
  return path.length > 0 ? `${formatPath(path)}: ${message}` : message;
}

export function formatPath(path: Path): string {
  return path.map((key, i) => (typeof key === "number" ? `[${key}]` : i === 0 ? key : `.${key}`)).join("");
}

/** Never throws, whatever was thrown. */
export function messageOf(error: unknown): string {
  try {
    if (typeof error !== "object" || error === null) return String(error);
    if ("message" in error && typeof error.message === "string" && error.message !== "") return error.message;
    return error instanceof Error ? String(error) : JSON.stringify(error);
  } catch {
    return "An error that cannot be written out.";
  }
}
