// The models that Bylaw has been run on. Their makers publish them as safetensors, which are converted after the download.
import type { Quantization } from "./convert/quantize.ts";

export type Checkpoint = {
  quantization: Quantization;
  /** Of the download, and of the converted file that is kept. */
  bytes: { download: number; kept: number };
  /** The SHA-256 of each file, so that everyone runs the very model that was measured. */
  files: Record<string, string>;
};

/** The model for those with no key: small enough for a CPU, trained to call tools in several languages, Apache 2.0. */
export const DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM3-3B";
/** Too small for real work, and quick enough for tests. */
export const SMALLEST_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct";

const SMOLLM2_TOKENIZER = {
  "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
  "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
};

/** By reference, the best first. */
export const CHECKPOINTS: ReadonlyMap<string, Checkpoint> = new Map(
  Object.entries<Checkpoint>({
    [DEFAULT_MODEL]: {
      quantization: "Q4_0",
      bytes: { download: 6.17e9, kept: 1.87e9 },
      files: {
        "config.json": "c72b1031274ff4626e434d0019e88e95a767460135db9ee492eb80652b786af1",
        "chat_template.jinja": "a67c8ce5792ac7cabbdd2c00d55bcea8e5f634408502ac27473e5a02366cab39",
        "tokenizer.json": "7b6a500b662a34eb3f0374db856ba4ad7de4c81040571d78dc0d357238930005",
        "tokenizer_config.json": "59a64b39f05ee0acf7479bbccf99a44d9e481c1a4a494eb03838ae3c35eb29be",
        "model-00001-of-00002.safetensors": "e5eed4113a925264c33e3cdf76cd9f547c06a207ef2270914a7274a2bf685ffd",
        "model-00002-of-00002.safetensors": "6c3ad90646457295723e4da5ee8afac47006e20407b122df5174693dd8d68a43",
      },
    },
    "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct": {
      quantization: "Q4_0",
      bytes: { download: 3.42e9, kept: 1.01e9 },
      files: {
        "config.json": "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea",
        ...SMOLLM2_TOKENIZER,
        "model.safetensors": "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
      },
    },
    [SMALLEST_MODEL]: {
      quantization: "Q8_0",
      bytes: { download: 271e6, kept: 145e6 },
      files: {
        "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
        ...SMOLLM2_TOKENIZER,
        "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
      },
    },
  }),
);

/** What a user is told before the download. */
export function describeSize({ bytes }: Checkpoint): string {
  const size = (count: number): string =>
    count < 1e9 ? `${Math.round(count / 1e6)} MB` : `${(count / 1e9).toFixed(1)} GB`;
  return `a download of ${size(bytes.download)}, which is converted and kept as ${size(bytes.kept)}`;
}
