import { tool } from "bylaw";
import { z } from "zod";

const files = new Map([
  ["c/c++", 35],
  ["java", 10],
  ["javascript", 25],
  ["python", 35],
  ["go", 32],
]);

export default {
  get_file_num: tool({
    description: "查询数据库中用某种编程语言编写的源文件数量",
    input: z.object({ language: z.string().describe("编程语言，例如 C/C++、Java、JavaScript、Python、Go") }),
    readOnly: true,
    run: ({ language }) => String(files.get(language.toLowerCase()) ?? 0),
  }),
};
