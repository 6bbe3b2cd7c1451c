// Sends a file or a recording to the server, and shows its transcript as it arrives.

const $ = (id) => document.getElementById(id);
const player = $("player");

/** @type {AbortController | undefined} */
let request;
/** @type {MediaRecorder | undefined} */
let recorder;
/** @type {File | undefined} A file that waits for the API key. */
let refused;

function say(text, isError = false) {
  $("status").textContent = text;
  $("status").classList.toggle("error", isError);
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function clock(seconds) {
  return new Date(seconds * 1000).toISOString().slice(seconds < 3600 ? 14 : 11, 19);
}

function addLine({ delta, start, end }) {
  const onclick = () => {
    player.currentTime = start;
    player.play().catch(() => say("This browser cannot play the file.", true));
  };
  const text = element("span", { dir: "auto" }, delta.trim());
  const line = element("button", { onclick }, element("time", {}, clock(start)), text);
  Object.assign(line.dataset, { start, end });
  $("lines").append(element("li", {}, line));
}

function offer(stem, extension, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "text/plain" }));
  const link = { href, download: `${stem}.${extension}`, title: `Download .${extension}` };
  $("downloads").append(element("a", link, `↓ ${extension.toUpperCase()}`));
}

function reset(file) {
  request?.abort();
  [player.src, ...[...$("downloads").children].map((link) => link.href)].forEach(URL.revokeObjectURL);
  $("lines").replaceChildren();
  $("warnings").replaceChildren();
  $("downloads").replaceChildren();
  player.src = URL.createObjectURL(file);
  player.hidden = $("cancel").hidden = false;
  refused = undefined;
}

/** The data of each event of a stream. */
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
  }
}

async function send(file, signal) {
  const body = new FormData();
  const fields = { stream: "true", "include[]": "subtitles", language: $("language").value, file };
  Object.entries(fields).forEach(([name, value]) => body.append(name, value));
  // No other site's page can add this header, so the server knows its own page behind any proxy.
  const headers = { "X-Requested-With": "fetch" };
  if ($("key").value) headers.Authorization = `Bearer ${$("key").value}`;
  const route = $("translate").checked ? "translations" : "transcriptions";
  const response = await fetch(`v1/audio/${route}`, { method: "POST", body, headers, signal });
  if (response.status === 401) {
    refused = file;
    $("key-field").hidden = false;
    $("key").focus();
  }
  if (!response.ok) {
    const reply = await response.json().catch(() => undefined);
    throw new Error(reply?.error?.message ?? `the server answered with ${response.status}`);
  }
  for await (const event of events(response)) {
    if (event.error) throw new Error(event.error.message);
    if (event.type === "transcript.text.done") return event;
    addLine(event);
    say(`Transcribing ${file.name}: ${clock(event.end)} so far`);
  }
  throw new Error("the connection was lost");
}

async function transcribe(file) {
  if (!file) return;
  reset(file);
  const own = (request = new AbortController());
  say(`Transcribing ${file.name}…`);
  try {
    const { text, srt, vtt, warnings = [] } = await send(file, own.signal);
    $("warnings").append(...warnings.map((warning) => element("li", {}, `Warning: ${warning}.`)));
    say(text ? `${file.name}: click a line to hear it.` : `No speech was found in ${file.name}.`);
    const stem = file.name.replace(/\.[^.]*$/, "");
    if (text) Object.entries({ srt, vtt, txt: `${text}\n` }).forEach((each) => offer(stem, ...each));
  } catch (error) {
    if (own !== request) return;
    say(own.signal.aborted ? "Cancelled." : `Failed: ${error.message}`, !own.signal.aborted);
  }
  $("cancel").hidden = true;
}

function showRecording(isOn) {
  $("record").textContent = isOn ? "Stop and transcribe" : "Record";
  $("record").classList.toggle("on", isOn);
}

async function record() {
  if (!navigator.mediaDevices) throw new Error("browsers allow it only on localhost or over HTTPS");
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
  const parts = [];
  recorder = new MediaRecorder(microphone);
  recorder.ondataavailable = ({ data }) => parts.push(data);
  recorder.onstop = () => {
    microphone.getTracks().forEach((track) => track.stop());
    recorder = undefined;
    showRecording(false);
    transcribe(new File(parts, "recording", { type: parts[0]?.type }));
  };
  recorder.start();
  showRecording(true);
  say("Recording…");
}

$("record").onclick = async () => {
  if (recorder) return recorder.stop();
  $("record").disabled = true;
  await record().catch((error) => say(`Cannot record: ${error.message}`, true));
  $("record").disabled = false;
};
$("choose").onclick = () => $("file").click();
$("cancel").onclick = () => request.abort();
$("key").onchange = () => transcribe(refused);
$("file").onchange = ({ target }) => {
  transcribe(target.files[0]);
  target.value = "";
};
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    $("drop").classList.toggle("over", name === "dragover");
    if (name === "drop") transcribe(event.dataTransfer.files[0]);
  });
}
player.ontimeupdate = () => {
  for (const line of $("lines").querySelectorAll("button")) {
    const { start, end } = line.dataset;
    line.classList.toggle("playing", start <= player.currentTime && player.currentTime < end);
  }
};
