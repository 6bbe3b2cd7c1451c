//! The default subtitles, held to the rules in the manual.

use latimer::{Format, FormatOptions, Segment, Word};

use crate::write;

#[derive(Debug)]
struct Cue {
    /// In milliseconds.
    start: u64,
    end: u64,
    lines: Vec<String>,
}

fn cues(segments: &[Segment]) -> Vec<Cue> {
    let clock = |text: &str| {
        let parts = text.split([':', ',']).map(|part| part.parse::<u64>().unwrap());
        parts.zip([3_600_000, 60_000, 1000, 1]).map(|(count, unit)| count * unit).sum()
    };
    let srt = write(Format::Srt, &FormatOptions::default(), segments);
    let cue = |entry: &str| {
        let mut lines = entry.lines().skip(1);
        let (start, end) = lines.next().unwrap().split_once(" --> ").unwrap();
        Cue { start: clock(start), end: clock(end), lines: lines.map(str::to_owned).collect() }
    };
    srt.split_terminator("\n\n").map(cue).collect()
}

fn texts(segments: &[Segment]) -> Vec<String> {
    cues(segments).iter().map(|cue| cue.lines.join("|")).collect()
}

#[test]
fn cues_end_at_sentences_then_clauses_whatever_the_segments() {
    let heard = [
        Segment::new(
            0.0..5.0,
            " When the harbour froze over in the last week of January, the ferry",
        ),
        Segment::new(
            5.0..10.0,
            " stayed at the quay and nobody crossed. Dr. Moss walked over the ice.",
        ),
    ];
    let expected = [
        "When the harbour froze over|in the last week of January,",
        "the ferry stayed at the quay|and nobody crossed.",
        "Dr. Moss walked over the ice.",
    ];
    assert_eq!(texts(&heard), expected);
}

#[test]
fn a_cue_stays_for_its_reading_time_where_a_pause_allows() {
    let quick =
        |start: f64| Segment::new(start..start + 1.0, " Thirty-four characters, read fast.");
    let shown = cues(&[quick(0.0), quick(10.0), Segment::new(20.0..20.1, " No.")]);
    let times = Vec::from_iter(shown.iter().map(|cue| (cue.start, cue.end)));
    assert_eq!(times, [(0, 2000), (10_000, 12_000), (20_000, 20_800)]);
}

#[test]
fn chinese_and_japanese_have_their_widths_and_keep_their_punctuation() {
    let chinese = "今天早上港口结了冰，渡轮一直停在码头，没有人能够过河。医生只好从冰面上走过去。";
    let japanese = "今朝は港が凍ってしまって、フェリーはずっと岸壁に止まったままでした。";
    for (text, most) in [(chinese, 16), (japanese, 13)] {
        let shown = cues(&[Segment::new(0.0..9.0, text)]);
        let lines = Vec::from_iter(shown.iter().flat_map(|cue| cue.lines.clone()));
        assert_eq!(lines.concat(), text);
        let is_good = |line: &String| {
            line.chars().count() <= most && !line.starts_with(['，', '。', '、', 'っ', 'ー'])
        };
        assert!(lines.iter().all(is_good), "{lines:?}");
    }
}

#[test]
fn no_cue_holds_two_channels_and_a_label_counts_in_the_width() {
    let said = |channel, time, text| {
        let mut segment = Segment::new(time, text);
        segment.channel = Some(channel);
        segment
    };
    let heard =
        [said(1, 0.0..2.0, " Is the ferry running again this morning"), said(2, 1.5..3.0, " no")];
    let expected = ["[Channel 1] Is the ferry|running again this morning", "[Channel 2] no"];
    assert_eq!(texts(&heard), expected);
}

#[test]
fn spoken_markup_stays_text() {
    let heard = [Segment::new(0.0..3.0, "a --> <i>b</i> {\\an8}\n\nc")];
    assert_eq!(texts(&heard), ["a -> <\u{2060}i>b<\u{2060}/i> {\u{2060}\\\u{2060}an8}  c"]);
}

#[test]
fn any_speech_keeps_every_rule_and_every_word() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut segments, mut now) = (Vec::new(), 0.0);
        for _ in 0..random.usize(1..20) {
            let mut segment = Segment::new(now..now, "");
            for _ in 0..random.usize(0..30) {
                let letters = random.choice([1, 2, 3, 4, 5, 7, 12, 90]).unwrap();
                let mark = random.choice(["", "", "", "", ",", "."]).unwrap();
                let stem = String::from_iter((0..letters).map(|_| random.alphabetic()));
                let length = random.choice([0.0, 0.1, 0.2, 0.3, 0.3, 0.6, 9.0]).unwrap();
                let word = Word::new(now..now + length, format!(" {stem}{mark}"), 1.0);
                now = word.end + random.choice([0.0, 0.0, 0.0, 0.1, 0.6, 4.0]).unwrap();
                segment.text += &word.text;
                segment.end = word.end;
                segment.words.push(word);
            }
            if random.u8(..4) == 0 {
                segment.words.clear();
            }
            segments.push(segment);
        }
        let shown = cues(&segments);
        for cue in &shown {
            let fits = |line: &String| (1..=42).contains(&line.len());
            assert!((1..=2).contains(&cue.lines.len()) && cue.lines.iter().all(fits), "{cue:?}");
            assert!((800..=7000).contains(&(cue.end - cue.start)), "{seed}: {cue:?}");
        }
        assert!(shown.iter().flat_map(|cue| [cue.start, cue.end]).is_sorted(), "{seed}");
        let written = String::from_iter(shown.iter().map(|cue| cue.lines.concat()));
        let spoken = String::from_iter(segments.iter().map(|segment| &*segment.text));
        assert_eq!(written.replace(' ', ""), spoken.replace(' ', ""), "{seed}");
    }
}

#[test]
fn channels_that_speak_at_once_give_cues_in_order() {
    let heard = Vec::from_iter((0..12u8).map(|turn| {
        let start = 10.0 * f64::from(turn / 2) + f64::from(turn % 2);
        let text =
            " The harbour froze over last week. Nobody crossed for days. The ferry stayed in.";
        let mut segment = Segment::new(start..start + 9.5, text);
        segment.channel = Some(usize::from(turn % 2) + 1);
        segment
    }));
    let shown = cues(&heard);
    assert!(shown.len() > heard.len() && shown.iter().map(|cue| cue.start).is_sorted());
}

#[test]
fn japanese_breaks_between_phrases() {
    let heard = [Segment::new(0.0..4.0, "新しいフェリーターミナルの売店で食べた")];
    assert_eq!(texts(&heard), ["新しいフェリーターミナルの|売店で食べた"]);
}
