// Transcribes the waiting files, one at a time.

import * as api from "./api.js";
import { sessions } from "./microphone.js";
import { soundOf } from "./player.js";
import { files, transcripts, update } from "./store.js";

/** @typedef {import("./store.js").Transcript} Transcript */

export const CANCELLED = "Cancelled.";

/** @type {{ transcript: Transcript, request: AbortController } | undefined} */
let running;

/** Works until nothing waits. @param {() => Promise<void>} connect It ends once the server takes requests. */
export async function work(connect) {
  const next = () => transcripts.find(({ state }) => state === "waiting");
  for (let transcript = next(); transcript && !running; transcript = next()) {
    const { signal } = (running = { transcript, request: new AbortController() }).request;
    try {
      await connect();
      if (!signal.aborted) await transcribe(transcript, signal);
    } catch (error) {
      if (!signal.aborted) update(transcript, { state: "stopped", failure: /** @type {Error} */ (error).message });
    }
    running = undefined;
  }
}

/** @param {Transcript} transcript @param {AbortSignal} signal */
async function transcribe(transcript, signal) {
  update(transcript, { state: "transcribing" });
  const file = files.get(transcript) ?? (await soundOf(transcript));
  // A failure is told when the sound is wanted.
  const fetchSound = () => soundOf(transcript).catch(() => {});
  for await (const event of api.transcribe(file, transcript.options, signal)) {
    if (event.segment) {
      if (transcript.segments.push(event.segment) === 1) fetchSound();
      update(transcript);
    } else {
      update(transcript, { state: "done", language: event.languages[0].code, warnings: event.warnings ?? [] });
    }
  }
  // The server may have had no room for the file twice.
  await fetchSound();
}

/** Stops work on `transcript`, which keeps its lines. @param {Transcript} transcript */
export function cancel(transcript) {
  if (running?.transcript === transcript) running.request.abort();
  sessions.get(transcript)?.();
  update(transcript, { state: "stopped", failure: CANCELLED });
}
