// Finds text in the lines on show, also across their ends.

import { $, highlight } from "./dom.js";
import { lines, pointIn } from "./lines.js";

const MOST_MATCHES = 5000;

/** @type {Range[]} */
let matches = [];
let current = 0;

/** In lower case and without accents, at the same length. @param {string} text */
function folded(text) {
  return text.replace(/[A-Z\u0080-\u052f\u1e00-\u1fff]/g, (sign) => sign.normalize("NFD")[0].toLowerCase());
}

/** Searches again, after the query or the lines have changed. */
export function search() {
  // Any spaces and punctuation may stand between its words.
  const query = folded($("search").value.normalize()).match(/[\p{L}\p{M}\p{N}]+/gu)?.join("[^\\p{L}\\p{M}\\p{N}]+");
  matches = [];
  if (query) {
    let whole = "";
    const starts = lines.map(({ segment, text }) => {
      whole += segment.text.startsWith(" ") ? " " : "";
      const start = whole.length;
      whole += folded(text.textContent ?? "");
      return start;
    });
    let line = 0;
    const point = (/** @type {number} */ offset, isEnd = false) => {
      while (starts[line + 1] <= offset - Number(isEnd)) line += 1;
      return pointIn(lines[line].text, Math.max(0, offset - starts[line]));
    };
    for (const { index, 0: found } of whole.matchAll(new RegExp(query, "gu"))) {
      if (matches.length === MOST_MATCHES) break;
      const range = new Range();
      range.setStart(...point(index));
      range.setEnd(...point(index + found.length, true));
      matches.push(range);
    }
  }
  highlight("matches", matches);
  mark(Math.min(current, Math.max(0, matches.length - 1)));
}

/** @param {number} index */
function mark(index) {
  current = index;
  highlight("match", matches.slice(index, index + 1));
  const count = `${index + 1} of ${matches.length}${matches.length === MOST_MATCHES ? "+" : ""}`;
  $("matches").textContent = matches.length ? count : $("search").value.trim() && "None";
}

/** @param {number} index */
function goTo(index) {
  if (!matches.length) return;
  mark((index + matches.length) % matches.length);
  matches[current].startContainer.parentElement?.scrollIntoView({ block: "center" });
}

$("search").oninput = () => {
  search();
  goTo(0);
};
$("search").onkeydown = (/** @type {KeyboardEvent} */ event) => {
  if (event.key !== "Enter" || !event.shiftKey) return;
  event.preventDefault();
  goTo(current - 1);
};
$("search-form").onsubmit = (/** @type {Event} */ event) => {
  event.preventDefault();
  goTo(current + 1);
};
$("previous").onclick = () => goTo(current - 1);
