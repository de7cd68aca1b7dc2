import { describe, expect, test } from "vitest";
import { dbArguments } from "../../src/cli/database.ts";
import { AGENT, MAIN, paying, project } from "./support.ts";

async function paused() {
  const place = await project([paying(60), "Done."]);
  const { code, stdout } = await place.bylaw("run", "agent.yaml", "付 60 元", "--json", "--thread", "ada");
  expect(code).toBe(3);
  return { ...place, id: JSON.parse(stdout).id as string };
}

describe("a paused run", () => {
  test("prints the command that resumes it, which needs neither the file nor the model", async () => {
    const files = { "agent.yaml": AGENT.replace("openai:gpt-5.5", "anthropic:unreachable") };
    const { bylaw, shell } = await project([paying(60), "Paid."], files);
    const first = await bylaw(
      "run",
      "agent.yaml",
      "Pay 60.",
      "--model",
      "openai:gpt-5.5",
      "--db",
      "it's $HOME/runs.db",
    );
    expect([first.code, first.stdout]).toEqual([3, ""]);
    expect(first.stderr).toMatch(/\? pay needs approval {2}call_2 · large\n {2}\{"amount":60\}/);
    const command = /To approve:\n(.*)/.exec(first.stderr)?.[1] ?? "";
    expect(await shell(command)).toMatchObject({
      code: 0,
      stdout: "Paid.\n",
      stderr: expect.stringContaining('{"paid":60}'),
    });
    expect(await shell(command)).toMatchObject({ code: 1, stderr: expect.stringContaining("no longer waits") });
  });

  test("shows the edited arguments when those are denied", async () => {
    const { bylaw, id } = await paused();
    const { stderr } = await bylaw("resume", id, "--edit", 'call_2={"amount": 9999}');
    expect(stderr).toContain('pay {"amount":9999}  denied by within-balance');
  });

  test("takes edited arguments, and its timeline says who decided", async () => {
    const { bylaw, id } = await paused();
    const { stdout } = await bylaw("resume", id, "--edit", 'call_2={"amount": 40}', "--by", "grace", "--json");
    expect(JSON.parse(stdout).calls[1]).toMatchObject({ result: { paid: 40 }, decision: { by: "grace" } });
    const [timeline, asJson] = await Promise.all([bylaw("show", id), bylaw("show", id, "--json")]);
    const story =
      /› 付 60 元.*◆ openai:gpt-5\.5.*tokens.*✓ balance.*■ paused.*approved by grace.*✓ pay \{"amount":40\}.*■ done/s;
    expect(timeline.stdout).toMatch(story);
    expect(JSON.parse(asJson.stdout)).toMatchObject({
      id,
      status: "done",
      text: "Done.",
      calls: JSON.parse(stdout).calls,
    });
  });

  test("tells the model why it was denied, after refusing a decision of the wrong kind", async () => {
    const { bylaw, id, server } = await paused();
    expect(await bylaw("resume", id, "--retry", "call_2")).toMatchObject({ code: 2 });
    const { stdout } = await bylaw("resume", id, "--deny", "call_2", "--reason", "No receipt.", "--json");
    expect(JSON.parse(stdout).calls[1].outcome).toBe("denied");
    expect(JSON.stringify(server.requests[1]?.body)).toContain("No receipt.");
  });

  test("is listed, survives pruning, and is pruned once cancelled", async () => {
    const { bylaw, id } = await paused();
    expect((await bylaw("prune", "--older-than", "0s")).stdout).toMatch(/^Deleted 0 runs/);
    expect((await bylaw("runs", "--status", "paused")).stdout).toMatch(
      new RegExp(`INPUT\n${id} +paused .* bank .* 付 60 元\n$`),
    );
    expect(await bylaw("cancel", id)).toMatchObject({ code: 0, stdout: `Cancelled ${id}.\n` });
    expect((await bylaw("prune", "--older-than", "0s")).stdout).toMatch(/^Deleted 1 run\./);
  });
});

test("an effect that a crash cut off waits for its outcome, and is not repeated", async () => {
  const tools = `export default { send: { description: "Send", run() {
    console.log("sending");
    return new Promise((done) => setTimeout(done, 60_000));
  } } };`;
  const files = { "agent.yaml": "model: openai:gpt-5.5\ntools: [{ module: tools.ts }]", "tools.ts": tools };
  const { start, bylaw } = await project([{ calls: [{ tool: "send" }] }, "Sent."], files);
  const crashing = start(process.execPath, [MAIN, "run", "agent.yaml", "Send it."]);
  await crashing.until("sending");
  crashing.child.kill("SIGKILL");
  await crashing.ended;
  const [{ id }] = JSON.parse((await bylaw("runs", "--json")).stdout);
  expect((await bylaw("show", id)).stdout).toContain("→ send  no result yet (call_1)");
  expect(await bylaw("resume", id)).toMatchObject({ code: 3, stderr: expect.stringContaining("--result call_1=null") });
  expect((await bylaw("show", id)).stdout).not.toContain("no result yet");
  const { stdout, stderr } = await bylaw("resume", id, "--result", 'call_1={"id": "a=b"}', "--json");
  expect(JSON.parse(stdout)).toMatchObject({ status: "done", calls: [{ result: { id: "a=b" } }] });
  expect(stderr).not.toContain("sending");
});

test.each([
  ["postgres://ada:p%40ss@db:5432/runs", "postgres://ada@db:5432/runs"],
  ["postgresql://db:5432/runs?password=secret&user=ada@db", "postgresql://db:5432/runs?user=ada@db"],
])("a printed command leaves the password out of %s", (url, shown) => {
  expect(dbArguments(url)).toEqual(["--db", shown]);
});
