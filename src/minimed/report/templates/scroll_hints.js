// Phones and Macs hide scroll bars, so a box that overflows gets a hint to scroll.
"use strict";
const scrollHints = new WeakMap();
const overflows = new ResizeObserver((changes) => {
  const found = changes.map(({ target }) => [
    target,
    target.scrollWidth > target.clientWidth + 1,
    target.scrollHeight > target.clientHeight + 1,
  ]);
  requestAnimationFrame(() => {
    for (const [box, isWide, isLong] of found) {
      scrollHints.get(box)?.remove();
      box.removeAttribute("tabindex");
      if (!isWide && !isLong) continue;
      const textContent = isWide ? "Scroll sideways for more →" : "Scroll the box for more ↓";
      scrollHints.set(box, Object.assign(document.createElement("p"), { className: "cue", textContent }));
      box.tabIndex = 0;
      if (isWide) box.before(scrollHints.get(box));
      else box.after(scrollHints.get(box));
    }
  });
});

function addScrollHints(element) {
  for (const box of element.querySelectorAll(".scroll, pre")) overflows.observe(box);
  // On a phone, a wide table's row becomes a block, in which each cell has its column's title.
  for (const table of element.querySelectorAll("table:not(.matrix):has(th:nth-child(4), .long-name)")) {
    const titles = [...table.rows[0].cells].map((cell) => cell.textContent);
    table.classList.add("stacked");
    for (const cell of table.querySelectorAll("tbody td:not(:first-child)")) {
      if (cell.textContent.trim() || cell.children.length) cell.dataset.title = titles[cell.cellIndex];
    }
  }
}

addScrollHints(document);
