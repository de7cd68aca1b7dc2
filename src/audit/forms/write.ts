// Writes the pieces of one message into the transcript.
import { withoutReminders } from "../../log/messages.ts";
import type { Piece, ResultPiece, Role } from "./form.ts";
import type { LogTranscript } from "./log-transcript.ts";
import { contentOf } from "./results.ts";

export function writeMessage(role: Role, pieces: readonly Piece[], transcript: LogTranscript, phase?: unknown): void {
  if (role === "assistant") {
    writeReply(pieces, transcript, phase);
    return;
  }
  for (const piece of pieces)
    if (piece.type === "call")
      transcript.report(piece.source, `this call is in a ${role} message, and not in a model's.`);
  const results = pieces.filter((piece) => piece.type === "result");
  writeResults(results, transcript);
  if (results.length === pieces.length && (results.length > 0 || role === "tool")) return;
  const content = contentOf(pieces);
  // Files beside results came from the tools, unless the user wrote something with them.
  const isFromTools = results.length > 0 && withoutReminders(content.ownWords ?? content.text).trim() === "";
  if (role === "system") transcript.system(content.text);
  else transcript.user(role === "tool" || isFromTools ? { ...content, isSystem: true } : content);
}

/** A result may stand beside its call. It waits for the end of the step, so that parallel calls stay in one reply. */
function writeReply(pieces: readonly Piece[], transcript: LogTranscript, phase: unknown): void {
  if (pieces.every(({ type }) => type === "media")) transcript.text("");
  const calls = pieces.filter((piece) => piece.type === "call");
  const results: ResultPiece[] = [];
  const endStep = (): void => {
    if (results.length === 0) return;
    writeResults(results.splice(0), transcript);
    // The provider ran these calls within a reply, which goes on if it also has calls for the client.
    if (calls.length > 0) transcript.resumeReply();
  };
  // A stream may have cut the text anywhere, even within markup.
  let text = "";
  for (const [i, piece] of pieces.entries()) {
    if (piece.type === "step" || ("text" in piece && piece.text !== "")) endStep();
    if (piece.type === "step") transcript.endReply();
    else if (piece.type === "result") results.push(piece);
    else if (piece.type === "reasoning") transcript.reasoning(piece.text, undefined);
    else if (piece.type === "call") transcript.attempt(() => transcript.call(piece.source, piece));
    else if (piece.type === "text") text += piece.text;
    if (piece.type !== "text" || pieces[i + 1]?.type === "text") continue;
    transcript.attempt(() => transcript.text(text, phase, calls));
    text = "";
  }
  endStep();
}

function writeResults(results: readonly ResultPiece[], transcript: LogTranscript): void {
  for (const { source, id, name, content, isError } of results)
    transcript.attempt(() => transcript.result(source, { id, name }, content, isError));
}
