//! Speakers, and text that was not spoken, in each format.

use latimer::{Format, FormatOptions, Segment, Transcript};
use serde_json::Value;

use crate::{plain, segment, write};

fn said(speaker: &str, start: f64, text: &str) -> Segment {
    let mut segment = segment(start, text);
    segment.speaker = Some(speaker.into());
    segment
}

fn talk() -> [Segment; 3] {
    [said("Ada", 0.0, "So"), said("Bo Li", 0.5, "Yes"), said("Bo Li", 1.5, "it is.")]
}

#[test]
fn each_format_names_the_speaker_and_joins_no_two() {
    let written =
        |format| write(format, &FormatOptions::default().recording_name("a talk"), &talk());
    assert_eq!(written(Format::Txt), "[Ada] So\n[Bo Li] Yes\n[Bo Li] it is.\n");
    assert_eq!(written(Format::Md), "**0:00, Ada** So\n\n**0:00, Bo Li** Yes it is.\n");
    assert!(written(Format::Tsv).starts_with("start\tend\ttext\tspeaker\n0\t500\tSo\tAda\n"));
    assert_eq!(
        written(Format::Srt),
        "1\n00:00:00,000 --> 00:00:00,800\n[Ada] So\n\n2\n00:00:00,800 --> 00:00:02,750\n[Bo Li] Yes it is.\n\n"
    );
    assert!(written(Format::Vtt).ends_with("\n<v Bo Li>Yes it is.\n\n"));
    assert_eq!(
        written(Format::Rttm),
        "SPEAKER a_talk 1 0.000 0.500 <NA> <NA> Ada <NA> <NA>\n\
         SPEAKER a_talk 1 0.500 2.250 <NA> <NA> Bo_Li <NA> <NA>\n"
    );
    let filled = FormatOptions::default().max_line_width(42).max_line_count(2);
    assert_eq!(write(Format::Srt, &filled, &talk()).matches("-->").count(), 2);
}

#[test]
fn json_labels_each_word_and_opens_again_to_be_renamed() {
    let json = plain(Format::Json, &talk());
    let value: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(value["segments"][2]["words"][1]["speaker"], "Bo Li");
    let mut transcript = Transcript::from_json(&json).unwrap();
    transcript.name_speakers(&[" Host ".into()]).unwrap();
    assert_eq!(
        plain(Format::Txt, &transcript.segments),
        "[Host] So\n[Bo Li] Yes\n[Bo Li] it is.\n"
    );
    assert!(transcript.name_speakers(&[" ".into()]).is_err());
}

#[test]
fn a_name_stays_text() {
    let heard = [said("<b>A*\tB\n-->&{\\an8}", 0.0, "Yes.")];
    assert_eq!(plain(Format::Txt, &heard), "[<b>A* B -->&{\\an8}] Yes.\n");
    assert_eq!(plain(Format::Md, &heard), "**0:00, \\<b>A\\* B -->\\&{\\\\an8}** Yes.\n");
    assert!(plain(Format::Vtt, &heard).ends_with("\n<v &lt;b&gt;A* B -&gt;&amp;{\\an8}>Yes.\n\n"));
    let srt = plain(Format::Srt, &heard);
    assert!(
        !srt.contains("<b") && !srt.contains("{\\") && srt.matches("-->").count() == 1,
        "{srt}"
    );
    assert_eq!(plain(Format::Tsv, &heard).lines().last().unwrap().split('\t').count(), 4);
    assert_eq!(plain(Format::Rttm, &heard).split_whitespace().count(), 10);
}

#[test]
fn a_long_name_has_a_line_to_itself() {
    let name = "The Chair of the Planning Committee";
    let srt =
        write(Format::Srt, &FormatOptions::default(), &[said(name, 0.0, "Unfortunately not.")]);
    assert!(srt.ends_with(&format!("\n[{name}]\nUnfortunately not.\n\n")), "{srt}");
}

#[test]
fn what_was_not_spoken_is_marked_or_left_out() {
    let mut script = [segment(0.0, "Yes."), Segment::new(0.5..0.5, " No.")];
    script[1].unspoken = true;
    assert_eq!(plain(Format::Txt, &script), "Yes.\n[not spoken] No.\n");
    assert!(
        [Format::Srt, Format::Vtt].iter().all(|&format| !plain(format, &script).contains("No."))
    );
    let opened = Transcript::from_json(&plain(Format::Json, &script)).unwrap();
    assert_eq!(Vec::from_iter(opened.segments.iter().map(|it| it.unspoken)), [false, true]);
}
