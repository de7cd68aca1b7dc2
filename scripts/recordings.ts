// A recorded exchange with a provider, as the conformance scripts read it.
import { hosted } from "../src/models/hosted.ts";

export type Outcome = {
  error?: boolean;
  text?: string;
  /** `input` is null for arguments that must not run. */
  toolCalls?: { name: string; input: unknown }[];
  usage?: { input: number; output: number } | null;
};

export type Recording = {
  dialect: string;
  vendor: string;
  stream: boolean;
  request: { model?: string } | null;
  status: number;
  contentType: string | null;
  body: string;
  expect: Outcome;
};

export function providerOf({ dialect, vendor }: Recording): string {
  if (dialect !== "openai-chat") return dialect === "openai-responses" ? "openai" : dialect;
  if (vendor === "google") return "gemini";
  return vendor in hosted && vendor !== "openai" && vendor !== "anthropic" ? vendor : dialect;
}
