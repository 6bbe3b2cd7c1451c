import json
import re
import urllib.error
import urllib.request

import openai
import pytest
from libretranslatepy import LibreTranslateAPI
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from serving import ROOT, SAMPLE, SENTENCE

GERMAN = ROOT / "tests/fixtures/speech/german.flac"


def transcribe(client, file=SAMPLE, **fields):
    return client.audio.transcriptions.create(**{"model": "whisper-1", "file": file} | fields)


def call(server, route, body=None, **headers):
    data = body and json.dumps(body).encode()
    headers["Content-Type"] = "application/json"
    try:
        response = urllib.request.urlopen(urllib.request.Request(server.url + route, data, headers))
    except urllib.error.HTTPError as error:
        response = error
    return response.status, json.load(response)


def test_json_and_text(client):
    reply = transcribe(client)
    assert (reply.text, reply.usage.seconds) == (SENTENCE, 5)
    assert transcribe(client, response_format="text", temperature=0) == SENTENCE + "\n"


@pytest.mark.parametrize(("kind", "head"), [("srt", "1\n"), ("vtt", "WEBVTT\n\n")])
def test_subtitles(client, kind, head):
    cue = r"[\d:,.]+ --> [\d:,.]+\n"
    found = re.fullmatch(f"{head}{cue}(.+)\n(.+)\n\n", transcribe(client, response_format=kind))
    assert " ".join(found.groups()) == SENTENCE
    assert max(map(len, found.groups())) <= 42


def test_verbose_json_has_the_times_of_segments_and_words(client):
    both = ["word", "segment"]
    reply = transcribe(client, response_format="verbose_json", timestamp_granularities=both)
    type(reply).model_validate(reply.to_dict())
    assert (reply.language, round(reply.duration)) == ("english", 5)
    assert [segment.text.strip() for segment in reply.segments] == [SENTENCE]
    assert [word.word for word in reply.words] == SENTENCE.split()
    times = [time for word in reply.words for time in (word.start, word.end)]
    assert times == sorted(times) and 4 < times[-1] <= reply.duration


def test_a_streams_deltas_add_up_to_its_text(client, recording):
    *deltas, done = transcribe(client, recording(7), stream=True, language="en")
    assert {delta.type for delta in deltas} == {"transcript.text.delta"} and len(deltas) > 1
    assert done.type == "transcript.text.done" and done.text.count("warm coat") == 7
    assert "".join(delta.delta for delta in deltas) == done.text


def test_the_language_or_the_track_chooses_among_tracks(client):
    dubbed = ROOT / "tests/fixtures/tracks/dubbed.mkv"
    assert transcribe(client, dubbed, language="en").text == SENTENCE
    assert transcribe(client, dubbed, extra_body={"track": 2}).text == SENTENCE
    for track, words in [("fr", "no audio track"), ("0", "unknown track")]:
        with pytest.raises(openai.BadRequestError, match=words):
            transcribe(client, dubbed, extra_body={"track": track})


def test_the_prompt_and_the_languages_are_heeded(client):
    assert "Morning Train" in transcribe(client, prompt="Morning Train, Warm Coat.").text
    verbose = {"response_format": "verbose_json"}
    assert transcribe(client, GERMAN, **verbose).language == "german"
    assert transcribe(client, GERMAN, language="nl", **verbose).language == "dutch"
    assert transcribe(client, GERMAN, language="dutch", **verbose).language == "dutch"
    assert transcribe(client, GERMAN, languages=["fr", "it"], **verbose).language != "german"


@pytest.mark.parametrize("kind", ["json", "text", "srt", "vtt", "verbose_json"])
def test_translations_are_in_english(client, kind):
    reply = client.audio.translations.create(model="-", file=GERMAN, response_format=kind)
    # As in faster-whisper's translations, which are among the fixtures.
    assert " idea." in getattr(reply, "text", reply)


def test_a_file_with_its_index_last_is_read_and_no_name_is_a_path(client):
    content = (ROOT / "tests/fixtures/audio/tone-index-last.m4a").read_bytes()
    reply = transcribe(client, (str(SAMPLE), content), model="../none/such")
    assert (reply.text, reply.usage.seconds) == ("", 1)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"file": str(SAMPLE).encode()}, "the upload"),
        ({"file": b"", "stream": True}, "the upload"),
        ({"language": "xx"}, "xx"),
        ({"temperature": 2}, "temperature"),
        ({"response_format": "docx"}, "response_format"),
        ({"timestamp_granularities": ["word"]}, "verbose_json"),
        ({"include": ["logprobs"]}, "include"),
    ],
)
def test_errors_have_openais_shape(client, fields, cause):
    with pytest.raises(openai.BadRequestError) as caught:
        transcribe(client, **fields)
    assert caught.value.type == "invalid_request_error" and cause in caught.value.body["message"]


def test_models_health_and_unknown_routes(server, client):
    assert [model.id for model in client.models.list()] == ["tiny", "google-t5/t5-small"]
    assert client.models.retrieve("google-t5/t5-small").object == "model"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("large")
    assert call(server, "/health") == (200, {"status": "ok"})
    for route, status in [("/v1/files", 404), ("/v1/audio/transcriptions", 405)]:
        assert call(server, route)[0] == status and call(server, route)[1]["error"]["message"]
    assert call(server, "/v1/audio/transcriptions", {"file": str(SAMPLE)})[0] == 400


def test_metrics_parse_and_count(server, client):
    def counts():
        text = urllib.request.urlopen(f"{server.url}/metrics").read().decode()
        samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
        labels = {"route": "/v1/audio/transcriptions", "status": "200"}
        return sum(sample.value for sample in samples if sample.labels == labels)

    before, seconds = counts(), server.metric("audio_seconds_total")
    transcribe(client)
    assert (counts() - before, round(server.metric("audio_seconds_total") - seconds)) == (1, 5)


def test_libretranslates_client_translates(server):
    libre = LibreTranslateAPI(server.url)
    assert libre.translate("The house is wonderful.", "en", "de") == "Das Haus ist wunderbar."
    assert {"code": "en", "name": "English", "targets": ["de", "fr", "ro"]} in libre.languages()
    assert {"code": "de", "name": "German", "targets": []} in libre.languages()


def test_a_list_of_texts_keeps_its_order_and_line_breaks(server):
    order = {"q": ["The house is wonderful.\n\nThank you.", ""], "source": "auto", "target": "fr"}
    status, reply = call(server, "/translate", order)
    first, second = reply["translatedText"]
    assert status == 200 and re.fullmatch("La maison .*\n\n.+", first) and second == ""
    assert [each["language"] for each in reply["detectedLanguage"]] == ["en", "en"]


@pytest.mark.parametrize(
    ("order", "status", "cause"),
    [
        ({"target": "de"}, 400, "q is missing"),
        ({"q": 3, "target": "de"}, 400, "q must be"),
        ({"q": "Hallo", "source": "de", "target": "en"}, 400, "de to en"),
        ({"q": "<b>Hi</b>", "target": "de", "format": "rtf"}, 400, "format"),
        ({"q": "x" * (1 << 20), "target": "de"}, 413, "1 MiB"),
    ],
)
def test_errors_have_libretranslates_shape(server, order, status, cause):
    got, reply = call(server, "/translate", order)
    assert got == status and cause in reply["error"]


def test_another_sites_page_is_refused(server):
    order = {"q": "Hello", "target": "de"}
    assert call(server, "/translate", order, **{"Sec-Fetch-Site": "cross-site"})[0] == 403
