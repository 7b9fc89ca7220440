// The inbox's keyboard shortcuts. They press the page's own controls.

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector));

const openRow = () => find('.queue a[aria-current="true"]');

/** @param {number} by */
function move(by) {
  const links = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(".queue li > a")]);
  const target = links[links.findIndex((each) => each === openRow()) + by];

  target?.focus();
  target?.click();
}

/** A narrow screen shows the list only while no escalation is open. */
function backToList() {
  const row = openRow() ?? find(".queue li > a");

  if (row?.checkVisibility()) {
    row.focus();
  } else {
    addEventListener("hashchange", () => setTimeout(() => row?.focus()), { once: true });
    find(".pane .back")?.click();
  }
}

/** @type {Record<string, () => void>} */
export const INBOX_KEYS = {
  j: () => move(1),
  k: () => move(-1),
  x: () => openRow()?.parentElement?.querySelector("input")?.click(),
  c: () => find(".claim .primary")?.click(),
  a: () => find(".escalation form :is(input, select, textarea)")?.focus(),
  Escape: backToList,
};
