// Opens a timeline in Chromium as a reader would, and prints what Perfetto then has as JSON.
//
//     node use-timeline.mjs ADDRESS                              the page of `tickscope timeline`
//     node use-timeline.mjs REPORT.html SAVED_TRACE [PICTURE]    a report's first slow call
//
// The installed interface stands in for ui.perfetto.dev, so nothing leaves the machine.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { launch } from "./chromium.mjs";
import { uiRoot } from "./perfetto-ui.mjs";

const [target, saved, picture] = process.argv.slice(2);
const timeout = 120_000;

/** @returns {Promise<void>} */
function answer(/** @type {import("playwright-core").Route} */ route) {
  const { pathname } = new URL(route.request().url());
  const path = join(uiRoot, pathname === "/" ? "index.html" : pathname);
  return existsSync(path) ? route.fulfill({ path }) : route.abort();
}

/** @returns {Promise<unknown>} the number of slices of each name, and the times that are in view */
async function describe(/** @type {import("playwright-core").Frame} */ perfetto) {
  await perfetto.waitForFunction("window.app?.trace && !app.isLoadingTrace", null, { timeout });
  return perfetto.evaluate(`(async () => {
    const found = await app.trace.engine.query("select name from slice");
    const slices = {};
    for (const row = found.iter({ name: "str" }); row.valid(); row.next()) {
      slices[row.name] = (slices[row.name] ?? 0) + 1;
    }
    const { start, end } = app.trace.timeline.visibleWindow.toTimeSpan();
    return { slices, visible: [Number(start), Number(end)] };
  })()`);
}

const browser = await launch();
try {
  const viewport = { width: 1400, height: 700 };
  const context = await browser.newContext({ viewport, serviceWorkers: "block" });
  context.setDefaultTimeout(timeout);
  await context.route("https://ui.perfetto.dev/**", answer);
  await context.addInitScript("try { localStorage.setItem('cookieAck', 'true') } catch {}");
  const page = await context.newPage();
  if (saved === undefined) {
    // The first attempt is refused, as a blocker of pop-ups would do.
    await page.addInitScript("{ const real = open; open = () => { open = real; return null } }");
    await page.goto(target);
    const [tab] = await Promise.all([page.waitForEvent("popup"), page.press("button", "Enter")]);
    console.log(JSON.stringify(await describe(tab.mainFrame())));
  } else {
    await page.goto(pathToFileURL(target).href);
    const [download] = await Promise.all([page.waitForEvent("download"), page.click("#trace")]);
    await download.saveAs(saved);
    const slowest = page.locator("#slowest-calls .timeline").first();
    const [tab] = await Promise.all([page.waitForEvent("popup"), slowest.press("Enter")]);
    await tab.getByRole("button", { name: "Yes" }).click();
    await describe(tab.mainFrame());
    // On a busy machine the trace may load too late for the first zoom.
    await slowest.press("Enter");
    await tab.waitForFunction(
      "app.trace.timeline.visibleWindow.toTimeSpan().start !== app.trace.traceInfo.start",
    );
    if (picture !== undefined) {
      await tab.waitForTimeout(3000);
      await tab.screenshot({ path: picture });
    }
    console.log(JSON.stringify(await describe(tab.mainFrame())));
  }
} finally {
  await browser.close();
}
