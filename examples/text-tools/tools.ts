import { tool } from "bylaw";
import { z } from "zod";

const input = z.object({ text: z.string() });

/** What a reader sees as one character each, so emoji and accents stay whole. */
function characters(text: string): string[] {
  return Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);
}

export default {
  word_count: tool({
    description: "Count the characters in a text",
    input,
    output: z.object({ character_count: z.int() }),
    readOnly: true,
    run: ({ text }) => ({ character_count: characters(text).length }),
  }),

  text_revert: tool({
    description: "Reverse a text",
    input,
    output: z.object({ reverted_text: z.string() }),
    readOnly: true,
    run: ({ text }) => ({ reverted_text: characters(text).reverse().join("") }),
  }),
};
