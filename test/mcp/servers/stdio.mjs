// The depot over stdio. With STUBBORN set, it outlasts the end of its input and ignores SIGTERM.
import { createInterface } from "node:readline";
import { handle } from "./depot.mjs";

const depot = { name: process.env.NAME, cursor: process.env.CURSOR, seen: [] };
if (process.env.STUBBORN) {
  setTimeout(() => process.exit(), 60_000);
  process.on("SIGTERM", () => {});
}

console.log("Depot is starting");
console.log('{"level":"info"}');
console.error("a line for the server's own log");

createInterface(process.stdin).on("line", (line) =>
  handle(depot, JSON.parse(line), {
    send: (message) => process.stdout.write(`${message}\r\n`),
    drop() {
      console.error("\x1b[31mout of shelves\x1b[0m");
      process.exit(3);
    },
  }),
);
