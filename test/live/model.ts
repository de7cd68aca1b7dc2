import { SMALLEST_MODEL } from "../../src/models/local/checkpoints.ts";
import { findWeights } from "../../src/models/local/weights.ts";

/** SmolLM2-135M-Instruct, downloaded and converted on the first run. */
export const MODEL_FILE: string = await findWeights(SMALLEST_MODEL, new AbortController().signal);
