// Saves a transcript with its corrections. Text and JSON need no server.

import * as api from "./api.js";
import { element } from "./dom.js";
import { nameOf } from "./lines.js";

/** @typedef {import("./store.js").Transcript} Transcript */

/** A paragraph of so many characters ends at a pause of so many seconds. */
const BREAKS = [[0, 2.5], [200, 1], [400, 0.5], [600, 0]];
/** It ends inside a sentence only after this many. */
const LONGEST = 1000;

/** In the command's JSON. @param {Transcript} transcript */
function exported(transcript) {
  const segments = transcript.segments
    .filter(({ text }) => text.trim())
    .map((segment, id) => ({ id, ...segment, speaker: segment.speaker && nameOf(transcript, segment.speaker) }));
  const language = transcript.options.translates ? "en" : transcript.language || "und";
  const warnings = [...transcript.warnings, ...(transcript.state === "done" ? [] : ["the transcript is incomplete"])];
  return { segments, text: segments.map(({ text }) => text).join(""), language, ...(warnings.length && { warnings }) };
}

/** @param {import("./words.js").Segment[]} segments */
function paragraphs(segments) {
  /** @type {string[]} */
  const all = [];
  segments.forEach(({ start, text, speaker }, index) => {
    const [before, length] = [segments[index - 1], all.at(-1)?.length ?? 0];
    const isBreak = () =>
      length > LONGEST ||
      (/\p{Sentence_Terminal}["'”»)]*$/u.test(before.text) && BREAKS.some(([least, pause]) => length >= least && start - before.end >= pause));
    if (!before || speaker !== before.speaker || isBreak()) all.push(`${speaker ? `${speaker}: ` : ""}${text.trimStart()}`);
    else all[all.length - 1] += text;
  });
  return `${all.join("\n\n")}\n`;
}

/** @param {Transcript} transcript @param {string} format */
export async function save(transcript, format) {
  const [json, stem] = [exported(transcript), transcript.name.replace(/\.\w{1,5}$/, "")];
  const write = async () => {
    if (format === "txt") return paragraphs(json.segments);
    if (format === "json") return `${JSON.stringify(json)}\n`;
    return api.render(json, format, stem).catch((error) => {
      error.message += " Text and JSON can be saved without the server.";
      throw error;
    });
  };
  // With a type of text, some browsers add .txt to the name.
  const href = URL.createObjectURL(new Blob([await write()], { type: "application/octet-stream" }));
  element("a", { href, download: `${stem}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
