// Measures one contender on one workload, in a process of its own: node measure.js NAME URL PLAN
import { expectedAnswer } from "./task.js";

const [name, url, plan] = process.argv.slice(2);
const { task, warmUps = 0, runs = 1, atOnce = 1, db } = JSON.parse(plan);
const contender = await (await import(`./contenders/${name}.js`)).default(url, db);
const [prompt, expected] = [JSON.stringify(task), expectedAnswer(task)];

async function run() {
  const answer = await contender.run(prompt);
  if (answer !== expected) throw new Error(`${name} did not do the work. It answered: ${answer.slice(-200)}`);
}

for (let i = 0; i < warmUps; i++) await run();
const [cpuBefore, before] = [process.cpuUsage(), performance.now()];
for (let i = 0; i < runs; i++) await Promise.all(Array.from({ length: atOnce }, run));
const { user, system } = process.cpuUsage(cpuBefore);
const end = performance.now();
await contender.close?.();

const figures = {
  cpuMs: (user + system) / 1000 / runs,
  wallMs: (end - before) / runs,
  sinceStartMs: end,
  peakMiB: process.resourceUsage().maxRSS / 1024,
};
process.stdout.write(JSON.stringify(figures), () => process.exit());
