import numpy as np
import pytest

from material import SENTENCE, samples


def test_text_comes_before_the_audio_ends_and_finals_add_up(whisper):
    speech = np.repeat(samples(), 3)
    with whisper.live(language="en", sample_rate=48_000) as session:
        session.push(speech[:100_000])
        first = next(session)
        session.push(speech[100_000:])
        session.finish()
        finals = [text for text in [first, *session] if text.type == "final"]
        with pytest.raises(ValueError, match="finished"):
            session.push(speech)
    assert first.type == "partial" and first.text.lower().startswith(" the")
    heard = "".join(word.text for text in finals for word in text.words)
    # Whisper's capitals and commas depend on where its passes end, which depends on timing.
    assert heard.replace(",", "").strip().lower() == SENTENCE.replace(",", "").lower()


def test_an_option_that_needs_the_whole_recording_is_refused(whisper):
    with pytest.raises(ValueError, match="live audio"):
        whisper.live(speakers=2)
