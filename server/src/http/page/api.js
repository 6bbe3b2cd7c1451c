// Talks to the server. Each error's message says what to do.

/** @typedef {{ language: string, translates: boolean, labels: boolean }} Options */
/** @typedef {{ languages: { code: string, name: string }[], language: string | null, translates: boolean }} Model */

export const UNREACHABLE = "The server cannot be reached. Check that it is running, and try again.";
const LOST = "The connection to the server was lost. Check that it is running, and run this again.";

export class KeyError extends Error {}

let key = sessionStorage.getItem("key") ?? "";

/** Leaves out the invisible characters that come with pasted text. @param {string} text */
export function setKey(text) {
  key = text.replace(/[\p{Cc}\p{Default_Ignorable_Code_Point}]/gu, "").trim();
  sessionStorage.setItem("key", key);
}

/** @param {string} route @param {RequestInit} request */
async function call(route, request = {}) {
  const wrongKey = new KeyError(key ? "That is not this server's API key. Enter it again." : "Enter this server's API key.");
  if (/[^ -~]/.test(key)) throw wrongKey;
  // No other site's page can add the first header, so the server knows its own page behind any proxy.
  const headers = { "X-Requested-With": "fetch", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(`v1/${route}`, { ...request, headers }).catch(() => {
    // A server that refuses an upload may hang up before the browser has sent it all.
    throw new Error(request.body instanceof FormData ? `${UNREACHABLE} The file may also be over its limit.` : UNREACHABLE);
  });
  if (response.status === 401) throw wrongKey;
  if (response.ok) return response;
  const reason = (await response.json().catch(() => undefined))?.error?.message;
  if (reason) throw new Error(sentence(reason));
  if (response.status === 413) throw new Error("The file is too large for the server's proxy. Raise its limit.");
  throw new Error(`${UNREACHABLE} Its proxy answered with ${response.status}.`);
}

/** @param {string} reason */
export function sentence(reason) {
  return `${reason[0].toUpperCase()}${reason.slice(1)}.`;
}

/** @returns {Promise<Model>} */
export async function speechModel() {
  const { data } = await (await call("models")).json();
  if (data[0]?.speech) return data[0].speech;
  throw new Error("This server has no speech model. Start it with --model base to transcribe here.");
}

/** @param {Record<string, string | Blob>} fields */
function form(fields) {
  const body = new FormData();
  Object.entries(fields).forEach(([name, value]) => body.append(name, value));
  return { method: "POST", body };
}

/**
 * The events of a file's transcription, up to the last.
 * @param {Blob} file @param {Options} options @param {AbortSignal} signal
 */
export async function* transcribe(file, { language, translates, labels }, signal) {
  const fields = { stream: "true", "include[]": "segments", language, speakers: labels ? "auto" : "", file };
  const response = await call(`audio/${translates ? "translations" : "transcriptions"}`, { ...form(fields), signal });
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) throw new Error(LOST);
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const event = JSON.parse(line.slice("data:".length));
      if (event.error) throw new Error(sentence(event.error.message));
      yield event;
      if (event.type === "transcript.text.done") return;
    }
  }
}

/** A file's 16-bit samples at 16 kHz, on its transcript's clock. @param {Blob} file @param {string} language */
export async function samples(file, language) {
  const response = await call("audio/samples", form({ language, file }));
  return response.blob().catch(() => Promise.reject(new Error(UNREACHABLE)));
}

/** @param {object} transcript @param {string} format @param {string} name */
export async function render(transcript, format, name) {
  const response = await call("audio/render", { method: "POST", body: JSON.stringify({ transcript, format, name }) });
  return response.text().catch(() => Promise.reject(new Error(UNREACHABLE)));
}

/** Opens a Realtime session. */
export function realtime() {
  const url = new URL("v1/realtime", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  // A subprotocol may hold few signs.
  const escaped = key.replace(/[^\w-]/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`);
  return new WebSocket(url, ["realtime", ...(key ? [`openai-insecure-api-key.${escaped}`] : [])]);
}
