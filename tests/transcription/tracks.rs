//! A film whose default track is German, and whose second is English.

use latimer::{Audio, AudioTrack, ErrorKind};

use super::{INT8, SENTENCE, greedy};

pub(crate) const DUBBED: &str = "tests/fixtures/tracks/dubbed.mkv";

#[test]
fn the_language_chooses_the_track_unless_one_is_named() {
    assert_eq!(INT8.transcribe(DUBBED, &greedy()).unwrap().language, "de");
    for options in [greedy().language("en"), greedy().allowed_languages(["fr", "en"])] {
        assert_eq!(INT8.transcribe(DUBBED, &options).unwrap().text(), SENTENCE);
    }
    let named = |track| Audio::file(DUBBED).track(track);
    let german = INT8.transcribe(named(AudioTrack::Number(1)), &greedy().language("en")).unwrap();
    assert!(german.duration < 4.0);
    let absent = INT8.transcribe(named(AudioTrack::Language("fr".into())), &greedy());
    assert_eq!(absent.unwrap_err().kind(), ErrorKind::Input);
}
