// `npm run model [-- REFERENCE]`: downloads a model, by default the smallest, and prints the path of its file.
// It exits with 3 if the model cannot be downloaded.
import { SMALLEST_MODEL } from "../src/models/local/checkpoints.ts";
import { findWeights } from "../src/models/local/weights.ts";
import { ModelError } from "../src/models/model.ts";

try {
  console.log(await findWeights(process.argv[2] ?? SMALLEST_MODEL, new AbortController().signal));
} catch (error) {
  if (!(error instanceof ModelError)) throw error;
  console.error(error.message);
  process.exitCode = error.message.startsWith("Could not download") ? 3 : 1;
}
