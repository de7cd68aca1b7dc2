// The other tests assert that the proxy saw nothing. This shows that it would have.
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../gateway/support.ts";
import { PYTHON } from "./install.js";
import { openSandbox } from "./sandbox.ts";

const NODE_SETUP = join(import.meta.dirname, "node/shop.js");

test.each([
  ["Python", PYTHON, ["-c", "import sys, httpx; httpx.get(sys.argv[1]).raise_for_status()"]],
  ["Node", process.execPath, ["--import", NODE_SETUP, "-e", "fetch(process.argv[1])"]],
])("a request from %s to any name but 127.0.0.1 is refused and recorded", async (_name, command, args) => {
  const url = await listen((_request, response) => response.end());
  const sandbox = await openSandbox(url);
  onTestFinished(sandbox.close);

  await expect(sandbox.run(command, [...args, url.replace("127.0.0.1", "localhost")])).rejects.toThrow("403");
  expect(sandbox.refused).toEqual([expect.stringContaining("localhost")]);
});
