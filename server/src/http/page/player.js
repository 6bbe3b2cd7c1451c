// Plays a transcript's sound.
//
// That is always a WAV file. Browsers seek in a variable-rate MP3 by guess, and cannot play many formats.

import * as api from "./api.js";
import { $, complain } from "./dom.js";
import { files, keepSound, storedSound, unfinished } from "./store.js";

/** @typedef {import("./store.js").Transcript} Transcript */
/** @typedef {import("./store.js").Sound} Sound */

/** @type {HTMLAudioElement} */
export const player = $("player");
/** @type {WeakMap<Transcript, Promise<Blob>>} */
const sounds = new WeakMap();
/** @type {Transcript | undefined} */
let current;

/** @param {Sound} sound */
function wav({ samples, rate }) {
  const [monoPcm, twoBytesOf16Bits] = [0x1_0001, 0x10_0002];
  const numbers = (/** @type {number[]} */ ...all) => new Uint32Array(all);
  const format = numbers(16, monoPcm, rate, 2 * rate, twoBytesOf16Bits);
  const parts = ["RIFF", numbers(36 + samples.size), "WAVEfmt ", format, "data", numbers(samples.size), samples];
  return new Blob(parts, { type: "audio/wav" });
}

/** @param {Transcript} transcript @param {Sound} sound */
export function setSound(transcript, sound) {
  const file = wav(sound);
  sounds.set(transcript, Promise.resolve(file));
  offer(transcript, file);
  return file;
}

/** @param {Transcript} transcript @param {Blob} sound */
async function offer(transcript, sound) {
  const isWanted = () => transcript === current && player.hidden;
  if (!isWanted()) return;
  // Unless a blob is in memory, Firefox seeks no further than it has buffered.
  const copy = new Blob([await sound.arrayBuffer()], { type: sound.type });
  if (isWanted()) Object.assign(player, { src: URL.createObjectURL(copy), hidden: false });
}

/** From the database, or else from the server. @param {Transcript} transcript @returns {Promise<Blob>} */
export function soundOf(transcript) {
  const find = async () => {
    const [stored, file] = [await storedSound(transcript), files.get(transcript)];
    if (transcript.state === "recording") throw new Error("Stop recording to hear it.");
    if (stored) return wav(stored);
    if (!file) throw new Error("This browser does not have the sound. Choose the file again.");
    const sound = { samples: await api.samples(file, transcript.options.language), rate: 16000 };
    keepSound(transcript, sound);
    return setSound(transcript, sound);
  };
  const sound = sounds.get(transcript) ?? unfinished(find());
  sounds.set(transcript, sound);
  sound.catch(() => sounds.get(transcript) === sound && sounds.delete(transcript));
  return sound;
}

/** Makes the player `transcript`'s. @param {Transcript | undefined} transcript */
export function attach(transcript) {
  current = transcript;
  URL.revokeObjectURL(player.src);
  player.removeAttribute("src");
  player.load();
  player.hidden = true;
  // A failure is told when the sound is wanted.
  if (transcript?.segments.length) load(transcript).catch(() => {});
}

/** @param {Transcript} transcript */
async function load(transcript) {
  await offer(transcript, await soundOf(transcript));
}

/** @param {number} time */
export async function playFrom(time) {
  const transcript = current;
  try {
    if (transcript && player.hidden) await load(transcript);
    if (transcript !== current) return;
    player.currentTime = time;
    await player.play();
  } catch (error) {
    if (!(error instanceof DOMException)) complain(error);
    else if (error.name !== "AbortError") complain(new Error("The sound did not start. Press the player's own button."));
  }
}
