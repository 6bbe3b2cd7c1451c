// The page's controls, and which transcript it shows.

import * as api from "./api.js";
import { $, clock, complain, element, isInView, say } from "./dom.js";
import * as lines from "./lines.js";
import { record } from "./microphone.js";
import { attach, soundOf } from "./player.js";
import * as queue from "./queue.js";
import { save } from "./saving.js";
import { search } from "./search.js";
import * as store from "./store.js";

/** @typedef {store.Transcript} Transcript */

/** @type {Transcript | undefined} */
let shown;
/** @type {Awaited<ReturnType<typeof record>> | undefined} */
let recording;
/** @type {api.Model | undefined} */
let model;
/** @type {Promise<void> | undefined} */
let connecting;
/** Each transcript's entry in the list. @type {WeakMap<Transcript, HTMLElement>} */
const entries = new WeakMap();

/** Ends once the server takes requests. It asks for the key if that is needed. */
function connect() {
  const attempt = async () => {
    for (;;) {
      try {
        return offer(await api.speechModel());
      } catch (error) {
        if (!(error instanceof api.KeyError)) throw error;
        say(error.message);
        await askForKey();
      }
    }
  };
  return (connecting ??= attempt().finally(() => (connecting = undefined)));
}

async function askForKey() {
  $("key-form").hidden = false;
  $("key").select();
  $("key").focus();
  await new Promise((resolve) => $("key-form").addEventListener("submit", resolve, { once: true }));
  api.setKey($("key").value);
  $("key-form").hidden = true;
  describe();
}

/** Offers the options that `served` has. @param {api.Model} served */
function offer(served) {
  if (JSON.stringify(served) === JSON.stringify(model)) return;
  model = served;
  const options = served.languages.toSorted((a, b) => a.name.localeCompare(b.name)).map(({ code, name }) => new Option(name, code));
  // A server that has a language of its own detects none.
  if (!options.some(({ value }) => value === served.language)) options.unshift(new Option(served.language ?? "Detect", ""));
  $("language").replaceChildren(...options);
  $("language").selectedIndex = Math.max(0, options.findIndex(({ value }) => value === served.language));
  $("translate-field").hidden = !served.translates;
  $("translate").checked &&= served.translates;
  if (shown) describeAbout(shown);
}

function chosenOptions() {
  return { language: $("language").value, translates: $("translate").checked, labels: $("label").checked };
}

/** @param {Transcript | undefined} transcript */
function open(transcript) {
  shown = transcript;
  attach(transcript);
  store.transcripts.forEach(list);
  describe();
}

/** Adds or renews a transcript's entry. @param {Transcript} transcript */
function list(transcript) {
  let entry = entries.get(transcript);
  if (!entry) {
    const parts = [element("span", { className: "name", dir: "auto" }, transcript.name), element("span", { className: "quiet" })];
    const opener = element("button", { className: "open", onclick: () => open(transcript) }, ...parts);
    const remover = element("button", { ariaLabel: `Remove ${transcript.name}`, onclick: () => remove(transcript) }, "✕");
    entries.set(transcript, (entry = /** @type {HTMLElement} */ (element("li", {}, opener, remover))));
    $("transcripts").prepend(entry);
  }
  const [opener, { state, options }] = [entry.children[0], transcript];
  opener.ariaCurrent = String(transcript === shown);
  const done = options.translates ? "translated" : options.labels ? "with speakers" : "done";
  const stopped = transcript.failure === queue.CANCELLED ? "cancelled" : transcript.segments.length ? "incomplete" : "failed";
  opener.children[1].textContent = state === "done" ? done : state === "stopped" ? stopped : state;
}

/** @param {Transcript} transcript */
function remove(transcript) {
  const isEmpty = !transcript.segments.length && store.files.has(transcript);
  if (!isEmpty && !confirm(`Remove ${transcript.name}, with its transcript and its sound?`)) return;
  if (recording?.transcript === transcript) recording.stop();
  if (store.isBusy(transcript)) queue.cancel(transcript);
  store.remove(transcript);
  entries.get(transcript)?.remove();
  if (transcript === shown) open(store.transcripts.at(-1));
  $("choose").focus();
}

/** Brings all that concerns the transcript on show up to date. */
function describe() {
  lines.show(shown);
  search();
  $("transcript").hidden = !shown;
  if (!shown) return say("");
  const { name, state, segments, failure, warnings } = shown;
  $("name").textContent = $("name").title = name;
  describeAbout(shown);
  if ($("warnings").textContent !== warnings.map(api.sentence).join("")) {
    $("warnings").replaceChildren(...warnings.map((warning) => element("li", {}, api.sentence(warning))));
  }
  $("cancel").hidden = state !== "waiting" && state !== "transcribing";
  $("again").hidden = store.isBusy(shown);
  $("saving").hidden = !segments.length;
  $("tools").hidden = !segments.length && state !== "recording";
  $("caption").hidden = recording?.transcript !== shown;
  $("rttm").hidden = $("rttm").disabled = !segments[0]?.speaker;
  if ($("rttm").disabled && $("rttm").selected) $("format").selectedIndex = 0;
  const messages = {
    waiting: "Waiting…",
    transcribing: segments.length ? `Transcribing: ${clock(segments[segments.length - 1].end)} so far` : "Transcribing…",
    recording: "Recording…",
    done: segments.length ? "Done. Click a word to hear it." : "No speech was found.",
    stopped: "",
  };
  if ($("key-form").hidden) say(failure || messages[state], Boolean(failure));
}

/** @param {Transcript} transcript */
function describeAbout({ language, options, segments }) {
  const name = model?.languages.find(({ code }) => code === language)?.name ?? language;
  const how = options.language || model?.language ? "" : ", detected";
  $("about").textContent = segments.length && language && language !== "und" ? `${name}${how}${options.translates ? ", translated into English" : ""}` : "";
}

/** @param {[string, Blob][]} named */
function add(named) {
  if (!named.length) return;
  stopRecording();
  const added = named.map(([name, file]) => {
    const transcript = store.create(name, "waiting", chosenOptions());
    store.files.set(transcript, file);
    return transcript;
  });
  open(added[0]);
  queue.work(connect);
}

/** The first transcript stays, with its corrections. @param {Transcript} transcript */
async function runAgain(transcript) {
  if (transcript.segments.length) return add([[transcript.name, store.files.get(transcript) ?? (await soundOf(transcript))]]);
  store.update(transcript, { state: "waiting", failure: "", warnings: [], options: chosenOptions() });
  queue.work(connect);
}

/** @type {import("./microphone.js").Caption} */
function caption(settled, provisional) {
  $("settled").textContent = settled;
  $("provisional").textContent = provisional;
  // A reader who has scrolled back is left alone.
  const last = $("lines").lastElementChild;
  if (!last || isInView(last) || isInView($("lines").children[Math.max(0, $("lines").children.length - 3)])) {
    $("caption").scrollIntoView({ block: "nearest" });
  }
}

/** Whether a file was picked while the browser was asking for the microphone. */
let isOutdated = false;

function stopRecording() {
  isOutdated = true;
  if (recording?.transcript.state === "recording") recording.stop();
}

async function startRecording() {
  isOutdated = false;
  await connect();
  say("Opening the microphone…");
  recording = await record(chosenOptions(), caption);
  if (isOutdated) return recording.stop();
  open(recording.transcript);
  showRecording();
}

function showRecording() {
  const isOn = recording?.transcript.state === "recording";
  $("record").textContent = isOn ? "Stop recording" : "Record";
  $("record").classList.toggle("on", isOn);
  $("stop").hidden = !isOn;
}

store.changes.addEventListener("change", (event) => {
  const transcript = /** @type {CustomEvent<Transcript>} */ (event).detail;
  if (store.transcripts.includes(transcript)) list(transcript);
  if (transcript === shown) describe();
  showRecording();
});

let isStarting = false;
$("record").onclick = async () => {
  if (recording?.transcript.state === "recording") return stopRecording();
  if (isStarting) return;
  isStarting = true;
  await startRecording().catch(complain);
  isStarting = false;
};
$("stop").onclick = () => {
  stopRecording();
  $("record").focus({ preventScroll: true });
};
$("choose").onclick = () => $("file").click();
$("cancel").onclick = () => {
  if (shown) queue.cancel(shown);
  $("again").focus();
};
$("again").onclick = () => shown && runAgain(shown).catch(complain);
$("save").onclick = async () => {
  const write = () => shown && save(shown, $("format").value);
  await write()
    ?.catch((error) => (error instanceof api.KeyError ? connect().then(write) : Promise.reject(error)))
    .catch(complain);
};
$("key-form").onsubmit = (/** @type {Event} */ event) => event.preventDefault();
$("file").onchange = () => {
  add([...$("file").files].map((file) => [file.name, file]));
  $("file").value = "";
};
for (const name of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    $("drop").classList.toggle("over", name === "dragover");
    if (name === "drop") add([...event.dataTransfer.files].map((file) => [file.name, file]));
  });
}
addEventListener("beforeunload", (event) => store.isUnsafeToLeave() && event.preventDefault());

await store.load();
if (!shown && store.transcripts.length) open(store.transcripts.at(-1));
else store.transcripts.forEach(list);
connect().catch(complain);
