// Saves the trace that Chromium records, with Perfetto's C++ SDK, of opening a page.
// Usage: node trace-chromium.mjs TRACE

import { writeFileSync } from "node:fs";
import { launch } from "./chromium.mjs";

const [path] = process.argv.slice(2);
if (!path) throw new Error("usage: node trace-chromium.mjs TRACE");

const browser = await launch();
try {
  const session = await browser.newBrowserCDPSession();
  await session.send("Tracing.start", {
    transferMode: "ReturnAsStream",
    streamFormat: "proto",
    traceConfig: { includedCategories: ["blink", "cc", "loading", "navigation", "toplevel", "v8"] },
  });
  const page = await browser.newPage();
  await page.setContent("<h1>A page</h1><script>document.title = 6 * 7</script>");
  /** @type {Promise<string>} */
  const ended = new Promise((resolve) => {
    session.once("Tracing.tracingComplete", ({ stream }) => resolve(stream ?? ""));
  });
  await session.send("Tracing.end");
  const handle = await ended;
  const pieces = [];
  for (let isOver = false; !isOver; ) {
    const { data, base64Encoded, eof } = await session.send("IO.read", { handle });
    pieces.push(Buffer.from(data, base64Encoded ? "base64" : "utf8"));
    isOver = eof;
  }
  writeFileSync(path, Buffer.concat(pieces));
} finally {
  await browser.close();
}
