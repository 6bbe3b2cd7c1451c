// The transcripts, which this browser's database keeps across visits.

import { $ } from "./dom.js";

/** @typedef {import("./words.js").Segment} Segment */

/**
 * @typedef {object} Transcript
 * @property {string} id Later ones sort after earlier ones.
 * @property {number} revision Counts its writes, so that another tab's can be noticed.
 * @property {string} name
 * @property {"waiting" | "transcribing" | "recording" | "done" | "stopped"} state
 * @property {string} failure Why it stopped.
 * @property {import("./api.js").Options} options
 * @property {string} language The spoken one.
 * @property {Segment[]} segments
 * @property {string[]} warnings
 * @property {Record<string, string>} names What the user calls the speakers.
 */

/** Mono, in 16 bits. @typedef {{ samples: Blob, rate: number }} Sound */

/** That of the stored format. */
const VERSION = 1;
/** The milliseconds between two writes of a transcript that keeps changing. */
const INTERVAL = 500;

/** @type {Transcript[]} */
export const transcripts = [];
/** Its `change` events have the transcript as their `detail`. */
export const changes = new EventTarget();
/** The files that were picked in this visit. @type {WeakMap<Transcript, Blob>} */
export const files = new WeakMap();

/** Those that are being written, and whether they have changed since. @type {Map<Transcript, boolean>} */
const writing = new Map();
let pending = 0;

/** @type {Promise<IDBDatabase>} */
const database = new Promise((resolve, reject) => {
  const request = indexedDB.open("latimer", VERSION);
  request.onupgradeneeded = () => ["transcripts", "sounds"].forEach((name) => request.result.createObjectStore(name));
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

/**
 * @param {"transcripts" | "sounds"} name
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => IDBRequest} act
 * @returns {Promise<any>} Its result, or nothing if the browser refuses.
 */
async function transact(name, mode, act) {
  pending += 1;
  try {
    const transaction = (await database).transaction(name, mode);
    const request = act(transaction.objectStore(name));
    await new Promise((resolve, reject) => Object.assign(transaction, { oncomplete: resolve, onabort: reject }));
    return request.result;
  } catch {
    $("unkept").hidden = false;
  } finally {
    pending -= 1;
  }
}

export async function load() {
  /** @type {Transcript[]} */
  const stored = (await transact("transcripts", "readonly", (store) => store.getAll())) ?? [];
  for (const transcript of stored.filter(isBusy)) {
    Object.assign(transcript, { state: "stopped", failure: "The page was closed before this was finished." });
  }
  transcripts.unshift(...stored.filter(({ id }) => !transcripts.some((own) => own.id === id)));
}

/** @param {Transcript} transcript */
export function isBusy({ state }) {
  return state !== "done" && state !== "stopped";
}

/** Whether leaving the page would lose something. */
export function isUnsafeToLeave() {
  return transcripts.some(isBusy) || pending > 0 || [...writing.values()].includes(true) || (!$("unkept").hidden && transcripts.length > 0);
}

/** Counts `work` as unfinished until it ends. @template T @param {Promise<T>} work */
export function unfinished(work) {
  pending += 1;
  return work.finally(() => (pending -= 1));
}

function newId() {
  return `${Date.now()}-${String(transcripts.length).padStart(6, "0")}-${Math.random()}`;
}

/** @param {string} name @param {Transcript["state"]} state @param {Transcript["options"]} options */
export function create(name, state, options) {
  /** @type {Transcript} */
  const transcript = { id: newId(), revision: 0, name, state, failure: "", options, language: "", segments: [], warnings: [], names: {} };
  transcripts.push(transcript);
  update(transcript);
  return transcript;
}

/** Changes `fields`, and has the transcript shown and stored. @param {Transcript} transcript @param {Partial<Transcript>} fields */
export function update(transcript, fields = {}) {
  Object.assign(transcript, fields);
  changes.dispatchEvent(new CustomEvent("change", { detail: transcript }));
  write(transcript);
}

/** @param {Transcript} transcript */
async function write(transcript) {
  const isWriting = writing.has(transcript);
  writing.set(transcript, true);
  if (isWriting) return;
  while (writing.get(transcript) && transcripts.includes(transcript)) {
    writing.set(transcript, false);
    const before = { ...transcript };
    await transact("transcripts", "readwrite", (store) => put(store, transcript));
    const sound = transcript.id !== before.id && (await storedSound(before));
    if (sound) keepSound(transcript, sound);
    if (isBusy(transcript)) await new Promise((resolve) => setTimeout(resolve, INTERVAL));
  }
  writing.delete(transcript);
}

/** If another tab has changed it meanwhile, both are kept. @param {IDBObjectStore} store @param {Transcript} transcript */
function put(store, transcript) {
  const request = store.get(transcript.id);
  request.onsuccess = () => {
    if (!transcripts.includes(transcript)) return;
    if ((request.result?.revision ?? 0) > transcript.revision) transcript.id = newId();
    transcript.revision += 1;
    store.put(transcript, transcript.id);
  };
  return request;
}

/** @param {Transcript} transcript */
export function remove(transcript) {
  transcripts.splice(transcripts.indexOf(transcript), 1);
  transact("transcripts", "readwrite", (store) => store.delete(transcript.id));
  transact("sounds", "readwrite", (store) => store.delete(keysOf(transcript)));
}

/** A sound is stored in numbered parts. @param {Transcript} transcript */
function keysOf({ id }) {
  return IDBKeyRange.bound([id, 0], [id, Infinity]);
}

/** @param {Transcript} transcript @returns {Promise<Sound | undefined>} */
export async function storedSound(transcript) {
  /** @type {Sound[]} */
  const parts = (await transact("sounds", "readonly", (store) => store.getAll(keysOf(transcript)))) ?? [];
  return parts[0] && { rate: parts[0].rate, samples: new Blob(parts.map(({ samples }) => samples)) };
}

/** @param {Transcript} transcript @param {Sound} sound */
export function keepSound(transcript, sound, part = 0) {
  if (transcripts.includes(transcript)) transact("sounds", "readwrite", (store) => store.put(sound, [transcript.id, part]));
}
