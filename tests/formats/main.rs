//! Transcript files. The layouts here are those that openai-whisper's writers give.

mod broadcast;
mod editing;
mod paragraphs;
mod speakers;
mod translation;

use latimer::{Format, FormatOptions, Formatter, Segment, Word};
use serde_json::Value;

/// A segment whose words take half a second each, and a quarter between them.
fn segment(start: f64, text: &str) -> Segment {
    timed(start, text.split(' ').map(|word| format!(" {word}")))
}

fn timed(start: f64, pieces: impl Iterator<Item = String>) -> Segment {
    let mut segment = Segment::default();
    for (index, text) in (0..).zip(pieces) {
        let mut word = Word::default();
        (word.text, word.start) = (text, start + 0.75 * f64::from(index));
        word.end = word.start + 0.5;
        (segment.start, segment.end) = (start, word.end);
        segment.text += &word.text;
        segment.words.push(word);
    }
    segment
}

fn write(format: Format, options: &FormatOptions, segments: &[Segment]) -> String {
    let mut formatter = Formatter::new(format, options);
    String::from_iter(segments.iter().map(|segment| formatter.segment(segment)))
        + &formatter.finish("en")
}

fn plain(format: Format, segments: &[Segment]) -> String {
    write(format, &FormatOptions::default().segment_cues(true), segments)
}

#[test]
fn each_format_has_its_layout() {
    let segments = [segment(1.0, "Good morning."), segment(3599.5, "Good night.")];
    assert_eq!(plain(Format::Txt, &segments), "Good morning.\nGood night.\n");
    assert_eq!(
        plain(Format::Tsv, &segments),
        "start\tend\ttext\n1000\t2250\tGood morning.\n3599500\t3600750\tGood night.\n"
    );
    assert_eq!(
        plain(Format::Srt, &segments),
        "1\n00:00:01,000 --> 00:00:02,250\nGood morning.\n\n2\n00:59:59,500 --> 01:00:00,750\nGood night.\n\n"
    );
    assert_eq!(
        plain(Format::Vtt, &segments),
        "WEBVTT\n\n00:01.000 --> 00:02.250\nGood morning.\n\n59:59.500 --> 01:00:00.750\nGood night.\n\n"
    );
    let json: Value = serde_json::from_str(&plain(Format::Json, &segments)).unwrap();
    assert_eq!(json["text"], " Good morning. Good night.");
    assert_eq!(json["segments"][1]["words"][1]["word"], " night.");
}

#[test]
fn an_empty_transcript_is_still_a_file_of_its_format() {
    let empty = [
        "",
        "{\"segments\":[],\"text\":\"\",\"language\":\"en\"}\n",
        "",
        "WEBVTT\n\n",
        "start\tend\ttext\n",
        "",
        "",
        "",
    ];
    assert!(Format::ALL.iter().map(|&format| plain(format, &[])).eq(empty));
}

#[test]
fn lines_are_broken_filled_and_counted() {
    let segments =
        [segment(0.0, "one two three"), segment(3.0, "four five six"), segment(9.0, "ten")];
    let cues = |options: FormatOptions| {
        let vtt = write(Format::Vtt, &options, &segments);
        Vec::from_iter(vtt.split("\n\n").filter_map(|cue| Some(cue.split_once('\n')?.1.to_owned())))
    };
    let default = FormatOptions::default;
    assert_eq!(cues(default().max_line_width(9)), ["one two\nthree", "four five\nsix", "ten"]);
    assert_eq!(
        cues(default().max_line_width(10).max_line_count(2)),
        ["one two\nthree four", "five six", "ten"]
    );
    assert_eq!(
        cues(default().max_words_per_line(2)),
        ["one two", "three", "four five", "six", "ten"]
    );
}

#[test]
fn a_number_or_a_hyphenated_word_stays_whole_in_every_layout() {
    // A bar parts the pieces that Whisper times, and then the words that a reader sees.
    let cases = [
        (" A| well|-known| $1|,250|,000,| up| 3|.75%", "A|well-known|$1,250,000,|up|3.75%"),
        (" l|'été| 1| 250| 000| €,| 12| %| en| 2024| 100", "l'été|1 250 000 €,|12 %|en|2024|100"),
        (" кто|-то| 10|:30| 5| $6", "кто-то|10:30|5|$6"),
        ("价格|是|1|,|250|元|Wi|-|Fi|。|三|百|人", "价格|是|1,250|元|Wi-Fi|。|三百|人"),
    ];
    let default = FormatOptions::default;
    for (pieces, words) in cases {
        let heard = [timed(0.0, pieces.split('|').map(str::to_owned))];
        let lines = |options| {
            let vtt = write(Format::Vtt, &options, &heard);
            let text = vtt.lines().skip(1).filter(|line| !line.is_empty() && !line.contains("-->"));
            Vec::from_iter(text.map(str::to_owned))
        };
        for options in [
            default().max_words_per_line(1),
            default().max_line_width(1),
            default().max_line_width(1).max_line_count(2),
        ] {
            assert_eq!(lines(options).join("|"), words);
        }
        let highlighted = lines(default().segment_cues(true).highlight_words(true));
        let underlined = highlighted
            .iter()
            .filter_map(|line| Some(line.split_once("<u>")?.1.split_once("</u>")?.0));
        assert_eq!(Vec::from_iter(underlined).join("|"), words);
    }
    let heard = [timed(0.0, [" 3", ".75", "%"].map(str::to_owned).into_iter())];
    let srt = write(Format::Srt, &default().max_words_per_line(1), &heard);
    assert_eq!(srt, "1\n00:00:00,000 --> 00:00:02,000\n3.75%\n\n");
}

#[test]
fn highlighting_underlines_each_word_in_its_time() {
    let options = FormatOptions::default().highlight_words(true);
    assert_eq!(
        write(Format::Vtt, &options, &[segment(0.0, "Hi there")]),
        "WEBVTT\n\n00:00.000 --> 00:00.500\n<u>Hi</u> there\n\n00:00.500 --> 00:00.750\nHi there\n\n\
         00:00.750 --> 00:01.250\nHi <u>there</u>\n\n"
    );
}

#[test]
fn spoken_markup_stays_text() {
    let spoken = "a --> b ---> <i>c</i> &amp; {\\an8}\td\n\n2\r\n\"e\"";
    let mut whole = segment(0.0, spoken);
    let default = FormatOptions::default;
    for options in [default().segment_cues(true), default().max_line_width(500)] {
        let write = |format| write(format, &options, std::slice::from_ref(&whole));
        assert_eq!(write(Format::Txt).lines().count(), 1);
        assert!(write(Format::Tsv).lines().map(|line| line.split('\t').count()).eq([3, 3]));
        assert_eq!(
            serde_json::from_str::<Value>(&write(Format::Json)).unwrap()["text"],
            whole.text
        );
        let (srt, vtt) = (write(Format::Srt), write(Format::Vtt));
        assert_eq!((srt.lines().count(), srt.matches("-->").count()), (4, 1), "{srt}");
        assert!(!srt.contains("<i>") && !srt.contains("{\\") && !srt.contains('\r'), "{srt}");
        assert!(
            vtt.contains("\na -&gt; b -&gt; &lt;i&gt;c&lt;/i&gt; &amp;amp; {\\an8} d  2  \"e\"\n"),
            "{vtt}"
        );
        whole.words.clear();
    }
}

#[test]
fn channels_are_labelled() {
    let mut heard = [segment(0.0, "Yes.")];
    heard[0].channel = Some(2);
    let labels = [
        "[Channel 2] Yes.",
        "\"channel\":2",
        "\n[Channel 2] Yes.",
        "<v Channel 2>Yes.",
        "channel\n0\t500\tYes.\t2",
        "**0:00, Channel 2** Yes.\n",
    ];
    for (&format, label) in Format::ALL.iter().zip(labels) {
        assert!(plain(format, &heard).contains(label), "{format}");
    }
}
