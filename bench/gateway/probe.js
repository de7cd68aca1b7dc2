// Loaded into `bylaw serve`. It answers each message with the process's CPU time and, if asked, its live memory.
process.on("message", (collect) => {
  const { user, system } = process.cpuUsage();
  if (collect) globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  process.send({ cpuMs: (user + system) / 1000, liveMiB: (heapUsed + external) / 2 ** 20, rssMiB: rss / 2 ** 20 });
});
process.on("disconnect", () => process.exit());
