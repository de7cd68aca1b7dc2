// The flags that several commands have, and the parsers of their values.
import { InvalidArgumentError, Option } from "commander";

export function dbOption(): Option {
  return new Option("--db <path-or-url>", "a SQLite file or a Postgres URL (default: .bylaw/runs.db)").env("BYLAW_DB");
}

/** The workers choose the model and its settings. */
export function temporalOption(description: string): Option {
  return new Option("--temporal <address>", description).conflicts(["model", "settings"]);
}

export function taskQueueOption(): Option {
  return new Option("--task-queue <name>", "Temporal's queue for this agent (default: bylaw-NAME, else bylaw)");
}

export function modelOption(): Option {
  return new Option("--model <provider:id>", "use this model in place of the file's");
}

export function settingsOption(): Option {
  return new Option("--settings <json>", "model settings, over the file's");
}

export function principleOption(): Option {
  return new Option("--principle <sentence>", "hold answers to this as well; repeatable").argParser(repeated);
}

export function contextOption(): Option {
  return new Option("--context <json>", "facts for rules and tools, which the model does not see");
}

export function threadOption(): Option {
  return new Option("--thread <name>", "go on with the conversation of this name, or start it");
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function port(value: string): number {
  if (!/^\d+$/.test(value) || Number(value) > 65535) throw new InvalidArgumentError("Give a number from 0 to 65535.");
  return Number(value);
}

export function positiveInteger(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(value);
}

export function ownerOption(): Option {
  return new Option("--owner <name>", "who the run is for; they never count as one of its approvers");
}

export function nowOption(): Option {
  return new Option("--now <time>", "what rules read as now (default: the log's own times, or else the present)");
}
