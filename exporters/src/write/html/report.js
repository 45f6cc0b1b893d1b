// The report's sorting, search, zoom and theme. It reads only what is on the page, and only as text.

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
  const rows = [...(document.querySelector("#rows tbody")?.querySelectorAll("tr") ?? [])];
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [0, 1, 2].map((column) => row.cells[column].textContent).join(" ");
      row.hidden = !words.every((word) => text.toLowerCase().includes(word));
    }
    say("found", `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`);
  });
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
const [search, flame] = ["search", "flame"].map((id) => document.getElementById(id));
if (search instanceof HTMLInputElement) {
  makeSearchable(search);
}
if (flame !== null) {
  makeZoomable(flame);
}
