// The names of threads that the runtime keeps beside a conversation's own.

/** Where decisions wait that came while their run was at work. */
export function keptThread(run: string): string {
  return `${run}/decisions`;
}

/** Where an MCP client's calls are made while a paused run holds its thread. */
export function threadBeside(thread: string, pausedRun: string): string {
  return `${thread}+${pausedRun}`;
}
