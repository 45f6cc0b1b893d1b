// Opens Perfetto in a new tab, hands it the trace, and then lets `tickscope timeline` end.
// A frame would not do: where third-party cookies are blocked, Perfetto does not start in one.

const button = /** @type {HTMLButtonElement} */ (document.querySelector("button"));
const viewer = new URL(button.dataset.viewer ?? "");
const status = /** @type {HTMLElement} */ (document.getElementById("status"));
/** @type {Window | null} */
let tab = null;

// A browser may allow a new tab only after a click.
button.addEventListener("click", () => {
  tab = open(viewer);
  status.replaceChildren(tab === null ? "" : `Waiting for Perfetto at ${viewer}…`);
});
button.click();

// Perfetto ignores messages until it has loaded, and then answers each ping.
/** @type {Promise<Window>} */
const ready = new Promise((resolve) => {
  const pinging = setInterval(() => tab?.postMessage("PING", "*"), 100);
  addEventListener("message", (event) => {
    if (tab !== null && event.source === tab && event.data === "PONG") {
      clearInterval(pinging);
      resolve(tab);
    }
  });
});
try {
  const buffer = await (await fetch("trace")).arrayBuffer();
  const perfetto = { buffer, title: document.title };
  (await ready).postMessage({ perfetto }, viewer.origin, [buffer]);
  document.body.replaceChildren("Perfetto has the trace. You can close this tab.");
  await fetch("done");
} catch (error) {
  status.replaceChildren(`Cannot load the trace: ${error}`);
}
