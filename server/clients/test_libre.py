"""LibreTranslate's routes, as its clients use them. The German is Transformers', with t5-small."""

import json
import urllib.error
import urllib.request

import pytest
from deep_translator import LibreTranslator
from deep_translator.exceptions import AuthorizationException
from libretranslatepy import LibreTranslateAPI

from serving import ROOT, serve

HOUSE, HAUS = "The house is wonderful.", "Das Haus ist wunderbar."
FRENCH = "Le bac quitte le port à sept heures, et personne ne sait quand il reviendra."


def call(server, route, **body):
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(server.url + route, data, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)


@pytest.fixture(scope="module")
def multilingual():
    """Return a server with a key, and a tiny random model of many languages."""
    model = ROOT / "tests/fixtures/translation/m2m100-hf"
    flags = ("--model", "tiny", "--translation-model", str(model), "--api-key", "secret")
    with serve("--http", "127.0.0.1:0", *flags) as server:
        yield server


def test_deep_translator_sends_its_fields_in_the_query(server, multilingual):
    assert LibreTranslator("en", "de", "-", custom_url=f"{server.url}/").translate(HOUSE) == HAUS
    url = f"{multilingual.url}/"
    assert LibreTranslator("en", "de", "secret", custom_url=url).translate(HOUSE)
    with pytest.raises(AuthorizationException):
        LibreTranslator("en", "de", "wrong", custom_url=url).translate(HOUSE)


@pytest.mark.parametrize(("source", "target"), [("EN", "DE"), ("en-US", "de_AT"), ("AUTO", "de")])
def test_codes_may_have_any_case_and_a_region(server, source, target):
    assert LibreTranslateAPI(server.url).translate(HOUSE, source, target) == HAUS


def test_a_text_in_the_target_language_comes_back_as_it_is(server):
    assert LibreTranslateAPI(server.url).translate(HOUSE, "en", "en") == HOUSE


def test_settings_say_whether_a_key_is_needed(server, multilingual):
    settings = call(server, "/frontend/settings")
    assert settings["language"]["source"] == {"code": "en", "name": "English"}
    assert (settings["keyRequired"], settings["supportedFilesFormat"]) == (False, [])
    assert call(multilingual, "/frontend/settings")["keyRequired"]


def test_a_model_of_one_source_language_does_not_take_another_for_it(server):
    with pytest.raises(urllib.error.HTTPError, match="400"):
        call(server, "/translate", q=FRENCH, source="auto", target="de")
    assert (
        call(server, "/translate", q=FRENCH, source="auto", target="fr")["translatedText"] == FRENCH
    )
    assert call(server, "/translate", q=HOUSE, source="auto", target="de")["translatedText"] == HAUS


def test_languages_are_detected(server, multilingual):
    assert LibreTranslateAPI(server.url).detect(FRENCH)[0]["language"] == "fr"
    assert LibreTranslateAPI(server.url).detect("123")[0]["confidence"] == 0
    with pytest.raises(urllib.error.HTTPError, match="403"):
        LibreTranslateAPI(multilingual.url).detect(FRENCH)

    order = {"target": "de", "api_key": "secret"}
    reply = call(multilingual, "/translate", q=[FRENCH], source="auto", **order)
    assert reply.pop("detectedLanguage")[0]["language"] == "fr"
    named = call(multilingual, "/translate", q=[FRENCH], source="fr", **order)
    assert reply["translatedText"] == named["translatedText"]


@pytest.mark.parametrize(
    "frame",
    [
        "<p>{0}</p><p>{0}<br>{0}</p>",
        '<p><span translate="no"><a href="/@a?b>c">@<span>house</span></a></span> {0}</p>',
        "<!-- a > b --><pre>if (a < b)\n  go();</pre>{0} &lt;&gt;",
    ],
)
def test_html_keeps_its_markup_as_mastodon_needs(server, frame):
    reply = call(server, "/translate", q=frame.format(HOUSE), target="de", format="html")
    assert reply["translatedText"] == frame.format(HAUS)


def test_text_in_html_stays_text(server):
    html = "<p>Tom &amp; Anna wrote &lt;script&gt; on the door.</p>"
    text = call(server, "/translate", q=html, target="de", format="html")["translatedText"]
    assert "&lt;" in text and "<" not in text.removeprefix("<p>").removesuffix("</p>")


def test_warnings_name_their_text(server):
    reply = call(server, "/translate", q=[HOUSE, "He lives in Austria."], source="en", target="de")
    assert [warning[:6] for warning in reply["warnings"]] == ["q[1]: "]
    reply = call(server, "/translate", q=HOUSE, source="en", target="de", alternatives=3)
    assert reply == {"translatedText": HAUS, "alternatives": []}
