//! A speech model of one's own gets any recording, voice detection, windows and subtitles.

use latimer::speech::{Capabilities, Recognizer, Request, Result, Window};
use latimer::{Audio, Format, Formatter, Segment, TranscribeOptions, Transcriber};

/// Says how long each window is.
struct Stopwatch;

impl Recognizer for Stopwatch {
    type State = ();

    fn capabilities(&self) -> Capabilities {
        Capabilities { max_window: 10.0, ..Capabilities::default() }
    }

    fn prepare(&self, _: &TranscribeOptions, _: &mut Vec<String>) -> Result<()> {
        Ok(())
    }

    async fn recognize(&self, window: &Window, _: &Request, _: &mut ()) -> Result<Vec<Segment>> {
        let seconds = window.samples().len().div_ceil(16_000);
        Ok(vec![window.segment(window.time(), format!(" {seconds} seconds"))])
    }
}

#[test]
fn a_toy_recognizer_gives_subtitles_of_a_long_file() {
    let (model, options) = (Transcriber::new(Stopwatch).unwrap(), TranscribeOptions::default());
    let transcript = model.transcribe(crate::LONG, &options).unwrap();
    let mut formatter =
        Formatter::new(Format::Srt, &latimer::FormatOptions::default().segment_cues(true));
    let srt = String::from_iter(transcript.segments.iter().map(|it| formatter.segment(it)));
    let srt = srt + &formatter.finish(&transcript.language);

    let cues = Vec::from_iter(srt.split_terminator("\n\n").map(|cue| Vec::from_iter(cue.lines())));
    assert!(transcript.duration > 40.0 && cues.len() as f64 >= transcript.duration / 15.0, "{srt}");
    for (number, cue) in (1..).zip(&cues) {
        let seconds: u32 = cue[2].strip_suffix(" seconds").unwrap().parse().unwrap();
        assert!(cue[0] == number.to_string() && (1..=10).contains(&seconds), "{cue:?}");
    }
    let times = transcript.segments.iter().flat_map(|segment| [segment.start, segment.end]);
    assert!(times.chain([transcript.duration + 0.01]).is_sorted());
    assert!(transcript.segments.last().unwrap().end > transcript.duration - 3.0);

    let silence = model.transcribe(Audio::samples(crate::silence(40), 16_000), &options);
    assert_eq!(silence.unwrap().segments, []);
    let refusal = model.check(&options.beam_size(2)).unwrap_err();
    assert_eq!(refusal.to_string(), "this model does not support the option beam_size");
}
