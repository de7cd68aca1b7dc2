// A real model's replies, kept so that `npm start` has something to show where no model can be had.
import { readFile, writeFile } from "node:fs/promises";
import { basename } from "node:path";
import { textOf } from "../../src/log/messages.ts";
import { type Model, ModelError, type Reply } from "../../src/models/model.ts";

export type Recording = { model: string; input: string; replies: Reply[] };

const FILE = new URL("recording.json", import.meta.url);

export async function readRecording(): Promise<Recording> {
  return JSON.parse(await readFile(FILE, "utf8"));
}

export function recorder(live: Model, input: string): { model: Model; save(): Promise<void> } {
  const recording: Recording = { model: basename(live.id), input, replies: [] };
  const generate: Model["generate"] = async (request, on) => {
    const reply = await live.generate(request, on);
    recording.replies.push(reply);
    return reply;
  };
  return { model: { ...live, generate }, save: () => writeFile(FILE, `${JSON.stringify(recording, null, 2)}\n`) };
}

export function replayer({ model, replies }: Recording): Model {
  const left = [...replies];
  return {
    id: `replay:${model}`,
    async generate(_request, on) {
      const reply = left.shift();
      if (!reply) throw new ModelError("bad_reply", "The example has changed. Record it again: npm start -- --record");
      const text = textOf(reply.parts);
      if (text) on({ type: "text", text });
      return reply;
    },
  };
}
