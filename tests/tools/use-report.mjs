// Uses a report in Chromium with the keyboard alone, and prints what it showed as JSON.
//
//     node use-report.mjs REPORT.html WORD_TO_SEARCH [PICTURE_PREFIX]

import { pathToFileURL } from "node:url";
import { launch } from "./chromium.mjs";

const [report, word, pictures] = process.argv.slice(2);

/** @returns {[string | null, unknown][]} each row's name, with its three times and their bars' widths */
function splitsOf(/** @type {Element[]} */ rows) {
  return rows.map((row) => [
    row.children[0].textContent,
    {
      figures: [...row.querySelectorAll("[data-v]")].map((cell) =>
        Number(cell.getAttribute("data-v")),
      ),
      widths: [...row.querySelectorAll(".split i")].map((bar) => bar.getBoundingClientRect().width),
    },
  ]);
}

const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => problems.push(message.text()));
  page.on("dialog", (dialog) => problems.push(dialog.message()));
  await page.goto(pathToFileURL(report).href);
  page.on("request", (request) => problems.push(request.url()));

  /** @returns {Promise<void>} */
  const tabTo = async (/** @type {string} */ selector) => {
    for (let presses = 0; (await page.locator(`${selector}:focus`).count()) === 0; presses++) {
      if (presses === 100) {
        throw new Error(`Tab never reaches ${selector}`);
      }
      await page.keyboard.press("Tab");
    }
  };
  const texts = (/** @type {string} */ selector) => page.locator(selector).allTextContents();
  const names = () => texts("#rows tbody tr:visible td:first-child");
  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const photograph = async (/** @type {string} */ theme) =>
    pictures && page.screenshot({ path: `${pictures}-${theme}.png`, fullPage: true });

  const shown = {
    sections: await texts("h2"),
    findings: await texts(".findings p:first-child"),
    sources: await texts(".source"),
    cards: await texts(".card li"),
    splits: Object.fromEntries(await page.locator("#splits tbody tr").evaluateAll(splitsOf)),
    functions: await texts("#functions td:first-child"),
    boxes: await texts("#flame button"),
    histograms: await page.locator("#rows .bars").count(),
    charts: await texts("figcaption"),
    bySelf: await names(),
    light: await background(),
  };
  await photograph("light");
  await tabTo("#theme");
  await page.keyboard.press("Enter");
  const dark = await background();
  await photograph("dark");

  await tabTo("#search");
  await page.keyboard.type(word);
  const found = await names();
  await page.locator("#search").clear();
  await tabTo("#rows th:nth-child(4) button");
  await page.keyboard.press("Enter");
  const byCount = await names();
  await page.keyboard.press("Space");
  const byCountAscending = await names();

  await tabTo("#flame button");
  await page.keyboard.press("ArrowDown");
  const width = async () => (await page.locator("#flame button:focus").boundingBox())?.width;
  const widths = [await width()];
  for (const key of ["Enter", "Escape"]) {
    await page.keyboard.press(key);
    widths.push(await width());
  }
  const [focused] = await texts("#flame button:focus");
  const used = { dark, found, byCount, byCountAscending, focused, widths, problems };
  console.log(JSON.stringify({ ...shown, ...used }));
} finally {
  await browser.close();
}
