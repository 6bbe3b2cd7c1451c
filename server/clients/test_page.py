from playwright.sync_api import expect

from serving import SAMPLE, SENTENCE, serve

DROP = """bytes => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], "<img src=x>.flac"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_a_file_is_transcribed_heard_by_line_and_saved_as_subtitles(server, page, recording):
    page.goto(server.url)
    page.set_input_files("#file", {"name": "talk.wav", "mimeType": "", "buffer": recording(3)})
    expect(page.get_by_role("status")).to_contain_text("click a line")
    last = page.locator("#lines button").last
    expect(last).to_contain_text("warm coat")

    last.click()
    assert page.evaluate("!player.paused && player.currentTime") >= 10
    expect(last).to_have_class("playing")
    for kind, head in [("srt", "1\n00:00:0"), ("vtt", "WEBVTT")]:
        with page.expect_download() as download:
            page.get_by_role("link", name=kind).click()
        text = download.value.path().read_text()
        assert download.value.suggested_filename == f"talk.{kind}"
        assert text.startswith(head) and " ".join(text.split()).count("warm coat") == 3


def test_the_microphone_is_transcribed(server, page):
    page.goto(server.url)
    page.get_by_role("button", name="Record").click()
    expect(page.get_by_role("status")).to_have_text("Recording…")
    page.wait_for_timeout(6000)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#lines")).to_contain_text("station")


def test_a_dropped_file_waits_for_the_key_and_its_name_stays_text(page):
    with serve("--http", "127.0.0.1:0", "--model", "tiny", "--api-key", "sesame") as server:
        page.goto(server.url)
        page.evaluate(DROP, list(SAMPLE.read_bytes()))
        expect(page.get_by_role("status")).to_contain_text("API key")
        page.get_by_label("API key").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.locator("#lines span")).to_have_text(SENTENCE)
        expect(page.get_by_role("status")).to_contain_text("<img src=x>.flac: click")

        page.evaluate(DROP, [1, 2, 3])
        expect(page.get_by_role("status")).to_contain_text("Failed: cannot read the upload")


def test_a_damaged_files_warning_is_shown_until_the_next_file(server, page):
    page.goto(server.url)
    cut = {"name": "cut.flac", "mimeType": "", "buffer": SAMPLE.read_bytes()[:50_000]}
    page.set_input_files("#file", cut)
    expect(page.get_by_role("alert")).to_contain_text("the upload ends at")
    page.set_input_files("#file", SAMPLE)
    expect(page.get_by_role("status")).to_contain_text("speech.flac: click")
    expect(page.locator("#warnings")).to_be_empty()
