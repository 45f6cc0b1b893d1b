// The report's sorting, search, zoom, timeline and theme.
// It reads only what is on the page, and only as text.

/** @returns {void} */
function makeSortable(/** @type {HTMLTableElement} */ table) {
  const headings = [...table.querySelectorAll("th")];
  for (const [column, heading] of headings.entries()) {
    heading.querySelector("button")?.addEventListener("click", () => {
      const rows = [...table.tBodies[0].rows];
      const isFigure = "v" in rows[0].cells[column].dataset;
      const before = heading.getAttribute("aria-sort");
      const ascends = before === null ? !isFigure : before === "descending";
      rows.sort((one, other) => {
        const [first, second] = [one.cells[column], other.cells[column]];
        const order = isFigure
          ? Number(first.dataset.v) - Number(second.dataset.v)
          : (first.textContent ?? "").localeCompare(second.textContent ?? "");
        return ascends ? order : -order;
      });
      table.tBodies[0].append(...rows);
      for (const other of headings) {
        other.removeAttribute("aria-sort");
      }
      heading.setAttribute("aria-sort", ascends ? "ascending" : "descending");
    });
  }
}

/** @returns {void} */
function say(/** @type {string} */ id, /** @type {string} */ text) {
  document.getElementById(id)?.replaceChildren(text);
}

/** @returns {void} */
function makeSearchable(/** @type {HTMLInputElement} */ input) {
  /** @type {HTMLTableRowElement[]} */
  const rows = [...document.querySelectorAll(".sortable")].flatMap((table) => [
    .../** @type {HTMLTableElement} */ (table).tBodies[0].rows,
  ]);
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    const lacksAWord = (/** @type {string} */ text) =>
      !words.every((word) => text.toLowerCase().includes(word));
    for (const row of rows) {
      row.hidden = lacksAWord([0, 1, 2].map((column) => row.cells[column].textContent).join(" "));
    }
    for (const list of document.querySelectorAll("details")) {
      const cells = list.querySelectorAll("summary b, td:first-child");
      list.hidden = lacksAWord([...cells].map((cell) => cell.textContent).join(" "));
    }
    const main = rows.filter((row) => row.closest("#rows"));
    say("found", `${main.filter((row) => !row.hidden).length} of ${main.length} rows`);
  });
}

const PERFETTO = "https://ui.perfetto.dev";

/** @returns {Promise<boolean>} whether Perfetto has loaded in `tab`, before which it ignores messages */
function whenReady(/** @type {Window} */ tab) {
  return new Promise((resolve) => {
    const deadline = Date.now() + 60_000;
    const end = (/** @type {boolean} */ isReady) => {
      clearInterval(pinging);
      removeEventListener("message", listen);
      resolve(isReady);
    };
    const listen = (/** @type {MessageEvent} */ event) =>
      event.source === tab && event.data === "PONG" && end(true);
    const ping = () =>
      tab.closed || Date.now() > deadline ? end(false) : tab.postMessage("PING", "*");
    const pinging = setInterval(ping, 100);
    addEventListener("message", listen);
  });
}

/** @returns {void} */
function makeTimelineOpen(/** @type {HTMLAnchorElement} */ trace) {
  /** @type {Window | null} */
  let tab = null;
  let isLoaded = Promise.resolve(false);
  let zooming = 0;
  const load = async (/** @type {Window} */ tab) => {
    const isReady = await whenReady(tab);
    if (isReady) {
      const text = atob(trace.href.slice(trace.href.indexOf(",") + 1));
      const { buffer } = Uint8Array.from(text, (character) => character.charCodeAt(0));
      const perfetto = { buffer, title: document.title, keepApiOpen: true };
      tab.postMessage({ perfetto }, PERFETTO);
    }
    return isReady;
  };
  const show = async (/** @type {DOMStringMap} */ { start, end }) => {
    const isNew = tab === null || tab.closed;
    if (isNew) {
      tab = open(`${PERFETTO}/#!/viewer`);
      isLoaded = tab === null ? Promise.resolve(false) : load(tab);
    }
    tab?.focus();
    say("timeline-status", "");
    if (!(await isLoaded)) {
      tab = null;
      say("timeline-status", "Perfetto did not open. You can save the trace, under Timeline.");
    } else if (start !== undefined) {
      const [timeStart, timeEnd] = [start, end].map((nanos) => Number(nanos) / 1e9);
      const zoom = () =>
        tab?.postMessage({ perfetto: { timeStart, timeEnd, viewPercentage: 0.6 } }, PERFETTO);
      clearInterval(zooming);
      zoom();
      // Perfetto asks before it opens a trace from a file, never says that it has, and drops a zoom that
      // is four seconds early. So a first zoom is repeated for a while.
      if (isNew) {
        const deadline = Date.now() + 8000;
        zooming = window.setInterval(
          () => (Date.now() < deadline ? zoom() : clearInterval(zooming)),
          2000,
        );
      }
    }
  };
  for (const button of document.querySelectorAll("button")) {
    if (button.classList.contains("timeline")) {
      button.addEventListener("click", () => show(button.dataset));
    }
  }
}

/** @typedef {{button: HTMLButtonElement, start: number, width: number, depth: number}} Box */

/** @returns {boolean} whether the middle of `inner` is within `outer` */
function spans(/** @type {Box} */ outer, /** @type {Box} */ inner) {
  const middle = inner.start + inner.width / 2;
  return outer.start <= middle && middle <= outer.start + outer.width;
}

/** @returns {void} */
function makeZoomable(/** @type {HTMLElement} */ flame) {
  /** @type {Box[]} */
  const boxes = [...flame.querySelectorAll("button")].map((button) => {
    const read = (/** @type {string} */ name) => Number(button.style.getPropertyValue(name));
    return { button, start: read("--x"), width: read("--w"), depth: read("--d") };
  });
  const zoom = (/** @type {Box | undefined} */ chosen) => {
    flame.style.setProperty("--from", String(chosen?.start ?? 0));
    flame.style.setProperty("--span", String(chosen?.width || 1));
    for (const box of boxes) {
      const isRelated =
        chosen === undefined ||
        (box.depth < chosen.depth ? spans(box, chosen) : spans(chosen, box));
      box.button.hidden = !isRelated;
    }
  };
  const neighbour = (/** @type {Box} */ box, /** @type {string} */ key) => {
    const at = (/** @type {number} */ depth) =>
      boxes.filter((other) => other.depth === depth && !other.button.hidden);
    const beside = at(box.depth);
    return {
      ArrowUp: at(box.depth - 1).find((other) => spans(other, box)),
      ArrowDown: at(box.depth + 1).find((other) => spans(box, other)),
      ArrowLeft: beside[beside.indexOf(box) - 1],
      ArrowRight: beside[beside.indexOf(box) + 1],
    }[key];
  };
  // Only one box is a stop for Tab, or leaving the graph would take thousands of presses.
  let current = boxes[0].button;
  for (const box of boxes) {
    box.button.tabIndex = box.button === current ? 0 : -1;
    box.button.addEventListener("click", () => zoom(box));
    box.button.addEventListener("dblclick", () => zoom(undefined));
    box.button.addEventListener("focus", () => {
      current.tabIndex = -1;
      current = box.button;
      current.tabIndex = 0;
      say("flame-status", `${current.title}. Escape or a double click zooms out.`);
    });
    box.button.addEventListener("keydown", (event) => {
      if (event.key === "Escape") {
        zoom(undefined);
      } else if (event.key.startsWith("Arrow")) {
        event.preventDefault();
        neighbour(box, event.key)?.button.focus();
      }
    });
  }
}

document.getElementById("theme")?.addEventListener("click", () => {
  const { style } = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = style.colorScheme === "" ? prefersDark : style.colorScheme === "dark";
  style.colorScheme = isDark ? "light" : "dark";
});
for (const table of document.querySelectorAll("table")) {
  makeSortable(table);
}
const [search, flame, trace] = ["search", "flame", "trace"].map((id) =>
  document.getElementById(id),
);
if (trace instanceof HTMLAnchorElement) {
  makeTimelineOpen(trace);
}
if (search instanceof HTMLInputElement) {
  makeSearchable(search);
}
if (flame !== null) {
  makeZoomable(flame);
}
