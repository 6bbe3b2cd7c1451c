// Records the microphone, and captions it through the server's Realtime route.
//
// The sound is kept whatever becomes of the connection, so that it can be transcribed later.

import * as api from "./api.js";
import { setSound } from "./player.js";
import { create, keepSound, update } from "./store.js";

/** @typedef {import("./store.js").Transcript} Transcript */
/** @typedef {(settled: string, provisional: string) => void} Caption */

/** The least rate that the model needs, and the highest frequency that it hears. */
const [RATE, CUTOFF] = [16000, 7500];
/** The seconds of sound that show that it is running, and the milliseconds to wait for them. */
const [WARM_UP, PATIENCE] = [0.1, 15_000];
/** With more bytes unsent, the server is not taking the sound. */
const MOST_UNSENT = 20e6;
/** So many chunks are stored at a time: about five seconds. */
const CHUNKS_PER_PART = 80;

/** What ends the captions of each recording that has any. @type {WeakMap<Transcript, () => void>} */
export const sessions = new WeakMap();

/** @type {Record<string, string>} */
const ADVICE = {
  NotAllowedError: "Allow this page to use the microphone, in the browser's address bar, and try again.",
  NotFoundError: "No microphone was found. Connect one, and try again.",
};

/** Opens the microphone, and waits until `context` is running, which can take seconds. @param {AudioContext} context */
async function open(context) {
  await context.audioWorklet.addModule("page/worklet.js").catch(() => Promise.reject(new Error(api.UNREACHABLE)));
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(({ name }) => {
    throw new Error(ADVICE[name] ?? "The microphone cannot be opened. Close any program that uses it, and try again.");
  });
  context.resume();
  for (const start = Date.now(); context.currentTime < WARM_UP; await new Promise((resolve) => setTimeout(resolve, 20))) {
    if (Date.now() - start < PATIENCE) continue;
    stream.getTracks().forEach((track) => track.stop());
    throw new Error("The browser's sound did not start. Check the sound devices, and try again.");
  }
  return stream;
}

/**
 * Starts to record.
 * @param {import("./api.js").Options} options
 * @param {Caption} caption It is given the text that is not in a line yet.
 * @returns {Promise<{ transcript: Transcript, stop: () => void }>}
 */
export async function record(options, caption) {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on localhost or over HTTPS.");
  const context = new AudioContext();
  const stream = await open(context).catch((error) => {
    context.close();
    throw error;
  });
  const release = () => stream.getTracks().forEach((track) => track.stop());
  const step = Math.max(1, Math.floor(context.sampleRate / RATE));
  const rate = Math.round(context.sampleRate / step);
  const mono = /** @type {const} */ ({ channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0 });
  const sampler = new AudioWorkletNode(context, "sampler", { ...mono, processorOptions: { step } });
  // Higher frequencies would fold down when samples are left out.
  const filters = [0, 1, 2].map(() => new BiquadFilterNode(context, { frequency: CUTOFF, Q: -1 }));
  [...filters, sampler].reduce((/** @type {AudioNode} */ from, to) => from.connect(to), context.createMediaStreamSource(stream));

  const name = `Recording of ${new Date().toLocaleString("sv").replaceAll(":", "-")}`;
  const transcript = create(name, "recording", { ...options, translates: false, labels: false });
  const session = captions(transcript, rate, caption);
  /** @type {[Blob[], BlobPart[]]} */
  const [parts, chunks] = [[], []];
  sampler.port.onmessage = ({ data: { samples, isLast } }) => {
    if (chunks.push(samples) === CHUNKS_PER_PART || isLast) {
      const part = new Blob(chunks.splice(0));
      keepSound(transcript, { samples: part, rate }, parts.push(part) - 1);
    }
    session.append(samples);
    if (!isLast) return;
    sampler.port.onmessage = null;
    context.close();
    setSound(transcript, { samples: new Blob(parts), rate });
    session.finish();
  };
  const stop = () => {
    release();
    if (transcript.state === "recording") update(transcript, { state: "transcribing" });
    sampler.port.postMessage("stop");
  };
  stream.getTracks().forEach((track) => (track.onended = stop));
  return { transcript, stop };
}

/** Adds a Realtime session's lines to `transcript`. @param {Transcript} transcript @param {number} rate @param {Caption} caption */
function captions(transcript, rate, caption) {
  const socket = api.realtime();
  const input = { format: { type: "audio/pcm", rate }, transcription: { language: transcript.options.language } };
  /** Those that wait for the socket to open. @type {object[]} */
  const early = [{ type: "session.update", session: { type: "transcription", audio: { input }, include: ["latimer.segments"] } }];
  const send = (/** @type {object} */ event) => {
    if (socket.readyState === WebSocket.CONNECTING) early.push(event);
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(event));
  };
  let [settled, hasEnded, isFinishing] = ["", false, false];
  const conclude = () => {
    if (hasEnded && isFinishing && transcript.state === "transcribing") update(transcript, { state: transcript.failure ? "stopped" : "done" });
  };
  const end = (/** @type {string} */ reason) => {
    if (hasEnded) return;
    hasEnded = true;
    socket.close();
    caption("", "");
    update(transcript, { failure: reason && `The captions have stopped. ${reason} The sound is kept, so run it again afterwards.` });
    conclude();
  };

  sessions.set(transcript, () => {
    socket.onmessage = socket.onclose = null;
    hasEnded = true;
    socket.close();
    caption("", "");
  });
  socket.onopen = () => early.splice(0).forEach(send);
  socket.onclose = () => end("Check that the server is running, and that any proxy passes WebSockets.");
  socket.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    switch (event.type) {
      case "conversation.item.input_audio_transcription.delta":
        return caption((settled += event.delta), "");
      case "latimer.partial":
        return caption(settled, event.segment.text);
      case "latimer.segment":
        transcript.segments.push(event.segment);
        update(transcript);
        return caption((settled = ""), "");
      case "latimer.warning":
        return update(transcript, { warnings: [...transcript.warnings, event.message] });
      case "conversation.item.input_audio_transcription.completed":
        return update(transcript, { language: event.languages[0]?.code ?? transcript.language });
      case "input_audio_buffer.cleared":
        return end("");
      case "error":
        if (event.error.code !== "input_audio_buffer_commit_empty") end(api.sentence(event.error.message));
    }
  };
  return {
    /** @param {Int16Array} samples */
    append(samples) {
      if (socket.bufferedAmount > MOST_UNSENT) end("The server cannot keep up.");
      send({ type: "input_audio_buffer.append", audio: btoa(String.fromCharCode(...new Uint8Array(samples.buffer))) });
    },
    finish() {
      isFinishing = true;
      // The answer to the second event comes after all the text.
      send({ type: "input_audio_buffer.commit" });
      send({ type: "input_audio_buffer.clear" });
      conclude();
    },
  };
}
