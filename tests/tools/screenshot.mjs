// Takes a picture of a trace in Perfetto's interface, for the README and the docs.
//
//     node screenshot.mjs TRACE PICTURE.png [HEIGHT]
//
// It needs Chromium on the PATH or in CHROMIUM. Every request is answered from here, inside the
// browser, so nothing is served and nothing leaves the machine.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { launch } from "./chromium.mjs";
import { uiRoot } from "./perfetto-ui.mjs";

const ORIGIN = "http://localhost";
const [trace, picture, height = "480"] = process.argv.slice(2);

/** @returns {Promise<void>} */
function answer(/** @type {import("playwright-core").Route} */ route) {
  const { origin, pathname } = new URL(route.request().url());
  const headers = { "access-control-allow-origin": "*" };
  // This build of the interface asks for its trace and two descriptions of it under these names.
  if (pathname === "/localtrace") {
    return route.fulfill({ path: trace, headers });
  }
  if (pathname === "/vizviewer_info" || pathname === "/file_info") {
    return route.fulfill({ json: {}, headers });
  }
  const path = join(uiRoot, pathname === "/" ? "index.html" : pathname);
  return origin === ORIGIN && existsSync(path) ? route.fulfill({ path }) : route.abort();
}

const browser = await launch();
try {
  const viewport = { width: 1400, height: Number(height) };
  const context = await browser.newContext({ viewport, serviceWorkers: "block" });
  await context.route("**/*", answer);
  await context.addInitScript("localStorage.setItem('cookieAck', 'true')");
  const page = await context.newPage();
  await page.goto(ORIGIN);
  await page.locator('[title="Expand all"], [title="Collapse all"]').first().waitFor();

  await page.waitForTimeout(3000);
  await page.screenshot({ path: picture });
} finally {
  await browser.close();
}
