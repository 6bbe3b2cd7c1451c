// Shows a transcript's lines and speakers, marks the word being played, and takes corrections.

import { $, clock, element, highlight, isInView } from "./dom.js";
import { playFrom, player } from "./player.js";
import { update } from "./store.js";
import { correct, placed } from "./words.js";

/** @typedef {import("./store.js").Transcript} Transcript */
/** @typedef {import("./words.js").Segment} Segment */

/** A word is marked this many seconds early, since a player rounds the time that it is given. */
const EARLY = 0.005;

/** The lines on show. @type {{ segment: Segment, item: HTMLElement, text: HTMLElement }[]} */
export const lines = [];
/** @type {Transcript | undefined} */
let shown;
/** The elements that show each speaker's name. @type {Map<string, HTMLElement[]>} */
const labels = new Map();
/** @type {HTMLElement | undefined} */
let playing;
let isEditing = false;

/** @param {Transcript} transcript @param {string} speaker */
export function nameOf({ names }, speaker) {
  return names[speaker]?.trim() || `Speaker ${speaker}`;
}

/** Adds the lines that `transcript` has gained, or starts over if it is another. @param {Transcript | undefined} transcript */
export function show(transcript) {
  if (transcript !== shown) {
    shown = transcript;
    lines.length = 0;
    labels.clear();
    $("lines").replaceChildren();
    $("speakers").replaceChildren();
  }
  transcript?.segments.slice(lines.length).forEach((segment) => addLine(transcript, segment));
}

/** @param {Transcript} transcript @param {Segment} segment */
function addLine(transcript, segment) {
  const time = clock(segment.start);
  const onclick = () => (item === playing && !player.paused ? player.pause() : playFrom(segment.start));
  const button = element("button", { onclick, ariaLabel: `Play or pause at ${time}` }, element("time", {}, time));
  const text = element("span", { dir: "auto" }, segment.text.trimStart());
  const item = element("li", {}, button, text);
  if (segment.speaker && segment.speaker !== lines.at(-1)?.segment.speaker) {
    item.prepend(label(transcript, segment.speaker));
    button.style.gridColumn = 1;
  }
  text.onclick = () => playClicked(segment, text);
  text.oninput = () => {
    text.normalize();
    correct(segment, text.textContent.replace(/\s/g, " "));
    update(transcript);
  };
  text.onblur = () => {
    text.textContent = segment.text.trimStart();
    update(transcript);
  };
  text.onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
    event.preventDefault();
    button.focus();
  };
  setEditable(text);
  lines.push({ segment, item, text });
  $("lines").append(item);
}

/** A click that selects text, or puts the caret in it, plays nothing. @param {Segment} segment @param {HTMLElement} text */
function playClicked(segment, text) {
  const selection = getSelection();
  if (isEditing || selection?.type === "Range") return;
  const offset = selection?.anchorNode?.parentNode === text ? selection.anchorOffset : 0;
  playFrom(placed(segment).findLast(({ from }) => from <= offset)?.word.start ?? segment.start);
}

/** @param {Transcript} transcript @param {string} speaker */
function label(transcript, speaker) {
  if (!labels.has(speaker)) {
    const field = element("input", { value: transcript.names[speaker] ?? "", placeholder: "Name", maxLength: 60 });
    field.oninput = () => {
      update(transcript, { names: { ...transcript.names, [speaker]: field.value } });
      labels.get(speaker)?.forEach((node) => (node.textContent = nameOf(transcript, speaker)));
    };
    $("speakers").append(element("label", {}, `Speaker ${speaker} `, field));
    labels.set(speaker, []);
  }
  const node = element("b", { dir: "auto" }, nameOf(transcript, speaker));
  labels.get(speaker)?.push(node);
  return node;
}

/** @param {HTMLElement} text */
function setEditable(text) {
  text.contentEditable = isEditing ? "plaintext-only" : "inherit";
  text.role = isEditing ? "textbox" : null;
  text.ariaLabel = isEditing ? "Text of the line" : null;
}

/** The place of a character in a line. @param {HTMLElement} text @param {number} offset @returns {[Node, number]} */
export function pointIn(text, offset) {
  return text.firstChild instanceof Text ? [text.firstChild, Math.min(offset, text.firstChild.length)] : [text, 0];
}

function markPlayed() {
  const time = player.currentTime + EARLY;
  const line = player.played.length || !player.paused ? lines.findLast(({ segment }) => segment.start <= time) : undefined;
  if (line?.item !== playing) {
    // A reader who has scrolled away or is typing is left alone.
    if (playing && isInView(playing) && !isEditing) line?.item.scrollIntoView({ block: "nearest" });
    playing?.classList.remove("playing");
    playing = line?.item;
    playing?.classList.add("playing");
  }
  const place = line && time < line.segment.end && placed(line.segment).findLast(({ word }) => word.start <= time);
  if (!place) return highlight("word", []);
  const range = new Range();
  range.setStart(...pointIn(line.text, place.from));
  range.setEnd(...pointIn(line.text, place.to));
  highlight("word", [range]);
}

/** `timeupdate` comes only four times a second, and words are shorter. */
let frame = 0;
function follow() {
  markPlayed();
  cancelAnimationFrame(frame);
  if (!player.paused) frame = requestAnimationFrame(follow);
}

for (const name of ["play", "seeked", "emptied"]) player.addEventListener(name, follow);
$("edit").onclick = () => {
  isEditing = !isEditing;
  $("edit").ariaPressed = String(isEditing);
  lines.forEach(({ text }) => setEditable(text));
};
// A browser does not scroll to a focused element that is in the window but under the header.
$("lines").addEventListener("keyup", (/** @type {KeyboardEvent} */ event) => {
  if (event.key === "Tab") document.activeElement?.scrollIntoView({ block: "nearest" });
});
