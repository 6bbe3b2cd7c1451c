"""The web page. `BROWSER_UNDER_TEST=firefox` runs these in Firefox."""

import json
import os
import re
from urllib.parse import urlparse

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from serving import RATE, ROOT, SAMPLE, SENTENCE, pcm, serve

FIXTURES = ROOT / "tests/fixtures"
LONG, GERMAN = FIXTURES / "speech/long.mp3", FIXTURES / "speech/german.flac"
TINY = ("--http", "127.0.0.1:0", "--model", "tiny")
SPEECH = np.frombuffer(pcm(), np.int16) / 32768

DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files)
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
IS_STORED = "import('./page/store.js').then((store) => !store.isUnsafeToLeave())"
KEEP_MICROPHONE = """() => {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (wanted) => (window.stream = await open(wanted));
}"""
# A transcription then breaks off after its first lines, once `breakOff` is called.
HOLD_STREAM = """() => {
    const original = fetch;
    window.fetch = async (url, request) => {
        const reply = await original(url, request);
        if (!url.endsWith("transcriptions")) return reply;
        const events = (await reply.text()).split("\\n\\n").slice(0, 2).join("\\n\\n") + "\\n\\n";
        return new Response(new ReadableStream({ start(stream) {
            stream.enqueue(new TextEncoder().encode(events));
            request.signal.onabort = window.breakOff = () => stream.error(new TypeError("Failed"));
        } }));
    };
}"""


def status(page):
    return page.get_by_role("status")


def texts(page):
    return page.locator("#lines span")


def transcribe(page, url, file):
    page.goto(url)
    pick(page, file)


def pick(page, file):
    count = page.locator("#transcripts li").count()
    page.set_input_files("#file", file)
    expect(page.locator("#transcripts li")).to_have_count(count + 1)
    expect(status(page)).to_contain_text("Done")


def save(page, kind):
    page.get_by_label("Format").select_option(kind)
    click, browser = page.get_by_role("button", name="Save").click, page.context.browser
    if browser.browser_type.name == "firefox":
        # Playwright reports no download of a blob there.
        click()
        for _ in range(600):
            for file in browser.downloads.glob(f"*.{kind}"):
                if text := file.read_text():
                    file.unlink()
                    return text
            page.wait_for_timeout(50)
        raise TimeoutError("nothing was saved")
    with page.expect_download() as download:
        click()
    assert download.value.suggested_filename.endswith(f".{kind}")
    return download.value.path().read_text()


def marked(page, name):
    return page.evaluate("name => [...CSS.highlights.get(name) ?? []].map(String)", name)


def wait_until(page, condition):
    """Poll from outside, since the page's policy forbids what Playwright would evaluate in it."""
    for _ in range(1200):
        if page.evaluate(condition):
            return
        page.wait_for_timeout(50)
    raise TimeoutError(condition)


def write(path, samples, **format):
    soundfile.write(path, samples, RATE, **format)
    return path


def test_a_click_late_in_a_variable_rate_mp3_plays_that_line(server, page, device, tmp_path):
    # Hiss takes many bits and silence few, so no byte's place tells its time.
    hiss = np.random.default_rng(0).normal(0, 0.02, 4 * RATE)
    filler = np.tile(np.concatenate([hiss, np.zeros(19 * RATE)]), 26)
    whole = np.concatenate([filler, SPEECH, filler[: 200 * RATE]]).astype(np.float32)
    # Listening starts at the first sample that is not zero.
    whole[len(filler) - len(hiss) : len(filler)] = hiss / 20
    with soundfile.SoundFile(
        tmp_path / "long.mp3", "w", RATE, 1, bitrate_mode="VARIABLE", compression_level=0.2
    ) as file:
        for second in np.array_split(whole, len(whole) // RATE):
            file.write(second)
    transcribe(page, server.url, tmp_path / "long.mp3")
    line = page.locator("#lines li", has_text="morning")
    expect(page.locator("#player")).to_be_visible()
    start = next(
        each["start"]
        for each in json.loads(save(page, "json"))["segments"]
        if "morning" in each["text"]
    )

    heard = device.listen(line.get_by_role("button").click, 2 * RATE)
    around = whole[len(filler) - 5 * RATE :][: 15 * RATE]
    size = len(around) + len(heard)
    match = np.fft.irfft(np.fft.rfft(around, size) * np.fft.rfft(heard, size).conj())
    assert match.max() > 0.5 * heard @ heard
    assert (len(filler) + match.argmax()) / RATE - 5 == pytest.approx(start, abs=0.15)
    assert start == pytest.approx(len(filler) / RATE, abs=0.5)


def test_formats_that_browsers_cannot_play_are_played(server, page, tmp_path):
    page.goto(server.url)
    for name, subtype in [("a.aiff", "PCM_16"), ("b.caf", "ALAC_16"), ("c.wav", "IMA_ADPCM")]:
        pick(page, write(tmp_path / name, SPEECH, subtype=subtype))
        page.locator("#lines button").first.click()
        wait_until(page, "player.currentTime > 0.3")
        assert page.evaluate("player.duration") == pytest.approx(len(SPEECH) / RATE, abs=0.1)


def test_a_damaged_files_warning_has_its_time_and_stays_with_that_file(server, page, tmp_path):
    (tmp_path / "cut.flac").write_bytes(SAMPLE.read_bytes()[:50_000])
    transcribe(page, server.url, tmp_path / "cut.flac")
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"The upload ends at \d"))
    assert "ends at" in json.loads(save(page, "json"))["warnings"][0]
    pick(page, SAMPLE)
    expect(page.locator("#warnings")).to_be_empty()


def test_languages_are_listed_and_detected_and_a_file_runs_again_with_other_options(server, page):
    transcribe(page, server.url, GERMAN)
    expect(page.locator("#about")).to_have_text("German, detected")
    german = texts(page).all_text_contents()
    page.get_by_label("Language").select_option(label="German")
    page.get_by_label("Translate into English").check()
    page.get_by_role("button", name="Run again").click()
    expect(page.locator("#about")).to_have_text("German, translated into English")
    assert texts(page).all_text_contents() != german
    page.locator("#transcripts .open").last.click()
    expect(texts(page)).to_have_text(german)


def test_the_servers_own_language_is_shown_as_chosen(page):
    with serve(*TINY, "--language", "de") as server:
        page.goto(server.url)
        expect(page.get_by_label("Language")).to_have_value("de")
        expect(page.get_by_label("Language")).not_to_contain_text("Detect")


def test_a_transcript_outlasts_another_file_and_a_reload_until_it_is_removed(server, page):
    transcribe(page, server.url, SAMPLE)
    pick(page, GERMAN)
    expect(page.locator("#player")).to_be_visible()
    wait_until(page, IS_STORED)
    page.reload()
    page.get_by_role("button", name="speech.flac done").click()
    expect(texts(page)).to_have_text(SENTENCE)
    width = texts(page).bounding_box()["width"]
    texts(page).hover(position={"x": 2, "y": 15})
    page.mouse.down()
    texts(page).hover(position={"x": width - 2, "y": 15})
    page.mouse.up()
    assert page.evaluate("String(getSelection())").strip() == SENTENCE
    assert page.evaluate("player.paused")
    expect(page.locator("#player")).to_be_visible()

    for answer, count in [("dismiss", 2), ("accept", 1)]:
        page.once("dialog", lambda dialog, answer=answer: getattr(dialog, answer)())
        page.get_by_role("button", name="Remove speech.flac").click()
        expect(page.locator("#transcripts li")).to_have_count(count)
    wait_until(page, IS_STORED)
    page.reload()
    expect(page.locator("#transcripts .name")).to_have_text(["german.flac"])


def test_two_tabs_keep_each_others_corrections(server, page):
    transcribe(page, server.url, SAMPLE)
    wait_until(page, IS_STORED)
    (other := page.context.new_page()).goto(server.url)
    for tab, word in [(page, "Early"), (other, "Late")]:
        tab.get_by_role("button", name="Correct").click()
        texts(tab).fill(word)
        wait_until(tab, IS_STORED)
    page.reload()
    for index, word in enumerate(["Late", "Early"]):
        page.locator("#transcripts .open").nth(index).click()
        expect(texts(page)).to_have_text(word)
        expect(page.locator("#player")).to_be_visible()


def test_what_came_before_a_cancel_or_a_lost_connection_can_be_saved(
    server, page, tmp_path, recording
):
    (tmp_path / "talk.wav").write_bytes(recording(3))
    page.goto(server.url)
    page.evaluate(HOLD_STREAM)
    cancel = page.get_by_role("button", name="Cancel").click
    for stop, message in [
        (cancel, "Cancelled."),
        (lambda: page.evaluate("breakOff()"), "was lost"),
    ]:
        page.set_input_files("#file", tmp_path / "talk.wav")
        expect(status(page)).to_contain_text("so far")
        stop()
        expect(status(page)).to_contain_text(message)
        assert "station" in save(page, "srt")
        assert json.loads(save(page, "json"))["warnings"] == ["the transcript is incomplete"]


def test_speech_is_captioned_as_it_is_spoken_and_can_be_heard_afterwards(
    server, page, device, tmp_path
):
    page.goto(server.url)
    page.get_by_label("Language").select_option("en")
    page.get_by_role("button", name="Record").click()
    expect(status(page)).to_have_text("Recording…")
    page.evaluate("""() => new MutationObserver(() => (window.guessed ||= provisional.textContent))
        .observe(provisional, { childList: true })""")
    device.play(write(tmp_path / "speech.wav", np.pad(SPEECH, RATE // 2)))
    expect(page.locator("#transcript")).to_contain_text("coat")
    assert page.evaluate("guessed")
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(status(page)).to_contain_text("Done")
    assert "leaves the station" in save(page, "txt")
    page.locator("#lines button").first.click()
    wait_until(page, "!player.paused && player.duration > 5")


def test_picking_a_file_stops_the_microphone_and_keeps_the_recording(server, page):
    page.goto(server.url)
    page.evaluate(KEEP_MICROPHONE)
    page.get_by_role("button", name="Record").click()
    expect(status(page)).to_have_text("Recording…")
    pick(page, SAMPLE)
    assert page.evaluate("stream.getTracks().map((track) => track.readyState)") == ["ended"]
    expect(page.locator("#transcripts li").last).to_contain_text(re.compile("Recording of.*done"))


def test_a_long_transcript_works_by_keyboard_is_searched_and_saves_readably(server, page):
    page.set_viewport_size({"width": 800, "height": 400})
    transcribe(page, server.url, LONG)
    expect(page.locator("#player")).to_be_visible()
    buttons = page.locator("#lines button")
    buttons.last.focus()
    for _ in range(buttons.count() - 1):
        page.keyboard.press("Shift+Tab")
        line = page.evaluate("document.activeElement.getBoundingClientRect().top")
        assert line >= page.evaluate("tools.getBoundingClientRect().bottom") - 1
    page.keyboard.press("Space")
    wait_until(page, "player.currentTime > 0.5")
    page.keyboard.press("Space")
    assert page.evaluate("player.paused")

    word = next(
        each
        for each in json.loads(save(page, "json"))["segments"][1]["words"]
        if len(each["word"]) > 6
    )
    page.evaluate("time => player.currentTime = time", (word["start"] + word["end"]) / 2)
    expect(page.locator("#lines li").nth(1)).to_have_class("playing")
    assert marked(page, "word") == [word["word"].strip()]

    page.get_by_role("searchbox").fill("ISLAND")
    assert marked(page, "matches") == ["island"] * 2
    page.keyboard.press("Enter")
    expect(page.locator("#matches")).to_have_text("2 of 2")
    expect(texts(page).filter(has_text="Nobody")).to_be_in_viewport()
    page.get_by_role("searchbox").fill("river every")
    assert len(marked(page, "matches")) == 1

    paragraphs = save(page, "txt").split("\n\n")
    assert len(paragraphs) > 1 and max(map(len, paragraphs)) < 800
    assert max(len(line) for line in save(page, "srt").splitlines()) <= 42


def test_corrections_and_speakers_names_are_in_every_format(page):
    with serve(*TINY, "--speaker-model", os.environ["SPEAKER_MODEL"]) as server:
        page.goto(server.url)
        page.get_by_label("Label speakers").check()
        pick(page, FIXTURES / "speakers/conversation.opus")
        before = json.loads(save(page, "json"))["segments"][0]["words"]
        page.get_by_label("Speaker A").fill("<Host>")
        expect(page.locator("#lines b").first).to_have_text("<Host>")
        expect(page.locator("#lines b").nth(1)).to_have_text("Speaker B")

        page.get_by_role("button", name="Correct").click()
        texts(page).first.focus()
        page.keyboard.press("Home")
        for _ in "Welcome":
            page.keyboard.press("Delete")
        page.keyboard.type("Quokkas come")
        page.keyboard.press("Enter")
        kinds = page.locator("#format option").evaluate_all("all => all.map((it) => it.value)")
        files = {kind: save(page, kind) for kind in kinds}
    assert len(files) == 8 and all("Host" in file for file in files.values())
    assert files["txt"].startswith("<Host>: Quokkas come back")
    assert all("Quokkas come back" in files[kind] for kind in kinds if kind != "rttm")
    assert "<v &lt;Host&gt;>" in files["vtt"]
    after = json.loads(files["json"])["segments"][0]["words"]
    assert [word["word"] for word in after[:2]] == [" Quokkas", " come"] and after[2:] == before[1:]
    assert before[0]["start"] <= after[0]["start"] < after[1]["end"] <= before[1]["start"]

    page.get_by_label("Format").select_option("srt")
    page.get_by_role("button", name="Save").click()
    expect(status(page)).to_contain_text("Check that it is running")
    assert save(page, "txt") == files["txt"]


def test_the_key_is_asked_for_first_and_a_server_that_went_away_is_explained(page):
    with serve(*TINY, "--api-key", "open/sesame") as server:
        page.goto(server.url)
        expect(status(page)).to_have_text("Enter this server's API key.")
        page.evaluate(DROP, [["<img src=x>.flac", list(SAMPLE.read_bytes())]])
        page.get_by_label("API key").fill("sésame☃")
        page.keyboard.press("Enter")
        expect(status(page)).to_contain_text("not this server's API key")
        page.get_by_label("API key").fill("\u200bopen/sesame\u00a0")
        page.keyboard.press("Enter")
        expect(texts(page)).to_have_text(SENTENCE)
        expect(page.locator("#name")).to_have_text("<img src=x>.flac")

        page.get_by_role("button", name="Record").click()
        expect(status(page)).to_have_text("Recording…")
        page.get_by_role("button", name="Stop recording").click()
        expect(page.locator("#transcripts li").first).to_contain_text("done")
    page.set_input_files("#file", SAMPLE)
    expect(status(page)).to_have_text(re.compile("^The server cannot be reached. Check that"))
    with serve("--http", urlparse(server.url).netloc, "--model", "tiny"):
        page.get_by_role("button", name="Run again").click()
        expect(texts(page)).to_have_text(SENTENCE)


def test_dropped_files_queue_and_a_phone_has_room_to_read(server, page):
    requests, name = [], f"{'a very long name ' * 12}.flac"
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 320, "height": 568})
    page.goto(server.url)
    speech = list(SAMPLE.read_bytes())
    page.evaluate(DROP, [[name, speech], ["broken.mp3", [1, 2, 3]], ["last.flac", speech]])
    expect(page.locator("#transcripts .quiet")).to_have_text(["done", "failed", "done"])
    expect(page.locator("#player")).to_be_visible()
    page.get_by_role("searchbox").fill("the")
    assert page.locator("header").bounding_box()["height"] < 568 / 5
    assert page.locator("#name").bounding_box()["height"] < 40
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.get_by_role("button", name="broken.mp3 failed").click()
    expect(status(page)).to_contain_text("Cannot read the upload")
    assert all(url.startswith((server.url, "blob:", "data:")) for url in requests)
