// A segment's words: where they are in its text, and their times after a correction.

/** @typedef {{ word: string, start: number, end: number, probability?: number }} Word */
/** Its words make up its text. @typedef {{ start: number, end: number, text: string, words: Word[], speaker?: string }} Segment */

/** Each word with where it is in the text that is shown, which lacks the first spaces. @param {Segment} segment */
export function placed({ text, words }) {
  let to = text.trimStart().length - text.length;
  return words.map((word) => {
    to += word.word.length;
    return { word, from: Math.max(0, to - word.word.trimStart().length), to: Math.max(0, to) };
  });
}

/**
 * Gives `segment` new text. The words at both ends keep their times, and the rest share the time between.
 * @param {Segment} segment @param {string} typed
 */
export function correct(segment, typed) {
  const space = segment.text.startsWith(" ") ? " " : "";
  const { words } = segment;
  let [first, last, middle] = [0, words.length, (segment.text = space + typed.trim())];
  const isWhole = (/** @type {number} */ index) => {
    const rest = middle.slice(words[index].word.length);
    return /^(\s|$)/.test(rest) || (index + 1 < last && rest.startsWith(words[index + 1].word));
  };
  while (first < last && middle.startsWith(words[first].word) && isWhole(first)) {
    middle = middle.slice(words[first++].word.length);
  }
  while (first < last && middle.endsWith(words[last - 1].word)) {
    middle = middle.slice(0, -words[--last].word.length);
  }
  const start = first < last ? words[first].start : (words[first - 1]?.end ?? segment.start);
  const end = Math.max(start, first < last ? words[last - 1].end : (words[last]?.start ?? segment.end));
  let reached = 0;
  const time = () => Math.round(1000 * (start + ((end - start) * reached) / middle.length)) / 1000;
  const added = (middle.match(/\s*\S+|\s+/g) ?? []).map((word) => {
    const start = time();
    reached += word.length;
    return { word, start, end: time() };
  });
  words.splice(first, last - first, ...added);
}
