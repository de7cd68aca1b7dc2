import { err, fit } from "./terminal.ts";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const ERASE_LINE = "\r\x1b[K";

let timer: NodeJS.Timeout | undefined;

/** Shows what is being waited for, on a terminal's last line, until `clearStatus`. In a pipe it does nothing. */
export function showStatus(text: string, since: number): void {
  if (!err.isTerminal) return;
  clearInterval(timer);
  let written = process.stderr.bytesWritten;
  const draw = (): void => {
    // Something else, such as a model's download bar, has written to the line. Do not overwrite it.
    if (process.stderr.bytesWritten !== written) return;
    const waited = Date.now() - since;
    const frame = FRAMES.charAt(Math.floor(Date.now() / 80) % FRAMES.length);
    const clock = waited >= 2000 ? `  ${Math.floor(waited / 1000)} s` : "";
    err.write(`${ERASE_LINE}${err.cyan(frame)} ${err.dim(fit(text, err.columns - 12) + clock)}\r`);
    written = process.stderr.bytesWritten;
  };
  timer = setInterval(draw, 80).unref();
  draw();
}

export function clearStatus(): void {
  if (timer) err.write(ERASE_LINE);
  clearInterval(timer);
  timer = undefined;
}
