type Terminal = { isTTY?: boolean; write(text: string): unknown };

export type Progress = { show(bytes: number, total: number): void; end(): void };

const BAR_WIDTH = 24;

/** Shows a bar on a terminal, or else a line for every 10%. It writes nothing if nothing is downloaded. */
export function downloadProgress(name: string, out: Terminal): Progress {
  const step = out.isTTY ? 1 : 10;
  let shown: number | undefined;
  return {
    show(bytes, total) {
      const percent = Math.floor((100 * bytes) / total / step) * step;
      if (total === 0 || percent === shown) return;
      if (shown === undefined) out.write(`Downloading ${name}\n`);
      shown = percent;
      const figures = `${String(percent).padStart(3)}% of ${Math.ceil(total / 1e6)} MB`;
      const bar = "█".repeat(Math.round((BAR_WIDTH * percent) / 100)).padEnd(BAR_WIDTH, "░");
      out.write(out.isTTY ? `\r${bar} ${figures}` : `${figures}\n`);
    },
    end() {
      if (out.isTTY && shown !== undefined) out.write("\n");
    },
  };
}
