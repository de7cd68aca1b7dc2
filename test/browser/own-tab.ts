import type { Browser, Page } from "playwright-core";
import { onTestFinished } from "vitest";

/** A new tab in the same browser, for a test that sets the clock. That cannot be undone in the tab that tests share. */
export async function tabOfItsOwn(shared: Page): Promise<Page> {
  const tab = await (shared.context().browser() as Browser).newPage({ reducedMotion: "reduce" });
  onTestFinished(() => tab.close());
  return tab;
}
