import { obtainSmolLM } from "../../scripts/models/smollm.ts";

/** SmolLM2-135M-Instruct, downloaded and converted on the first run. */
export const MODEL_FILE: string = await obtainSmolLM();
