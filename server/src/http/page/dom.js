// Small helpers for the document.

/** @type {(id: string) => any} */
export const $ = (id) => document.getElementById(id);

/**
 * @param {string} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 * @returns {any}
 */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Shows the page's one message. @param {string} text */
export function say(text, isError = false) {
  $("status").textContent = text;
  $("status").classList.toggle("error", isError);
}

/** @param {unknown} error */
export function complain(error) {
  say(/** @type {Error} */ (error).message, true);
  $("status").scrollIntoView({ block: "nearest" });
}

/** @param {number} seconds */
export function clock(seconds) {
  const two = (/** @type {number} */ part) => String(Math.floor(part % 60)).padStart(2, "0");
  const hours = seconds < 3600 ? "" : `${Math.floor(seconds / 3600)}:`;
  return `${hours}${two(seconds / 60)}:${two(seconds)}`;
}

/** Colours `ranges` by the style sheet's rule for `name`. @param {string} name @param {Range[]} ranges */
export function highlight(name, ranges) {
  CSS.highlights?.set(name, new Highlight(...ranges));
}

/** @param {Element} node */
export function isInView(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return bottom >= 0 && top <= innerHeight;
}
