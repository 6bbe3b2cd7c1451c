//! Times a known text by what a model has heard.
//!
//! The words of both are compared (`matching`), the text's take the times of their matches
//! (`timing`), and are then moved to fit the recording's `pauses`.

mod matching;
mod pauses;
mod timing;
mod units;

use timing::Timed;

use crate::vad::Voiced;
use crate::{Segment, Word};

/// A longer sentence, in seconds, is divided at its next pause, and at twice that anywhere.
const LONG_SEGMENT: f64 = 20.0;
const PAUSE: f64 = 0.3;
/// Fewer words that are not in the text are not worth a warning.
const LEAST_EXTRA_WORDS: usize = 8;
/// Of each kind.
const MAX_WARNINGS: usize = 20;

/// The segments of `script`, and warnings about where it differs from what was `heard`.
pub(crate) fn align(
    script: &str,
    heard: &[Segment],
    voiced: &Voiced,
) -> (Vec<Segment>, Vec<String>) {
    let (written, spoken) = (units::of_script(script), units::of_segments(heard));
    let matches = matching::find(&written, &spoken);
    let mut times = timing::of(&written, &spoken, &matches, voiced);
    pauses::fit(&written, &mut times, voiced);

    let mut segments = Vec::<Segment>::new();
    let (mut unspoken, mut is_open) = (Vec::new(), false);
    for (index, (unit, Timed { time, probability, is_spoken })) in
        written.iter().zip(times).enumerate()
    {
        let [start, end] = [time.start, time.end].map(|seconds| (seconds * 100.0).round() / 100.0);
        let goes_on = |last: &Segment| {
            let most = LONG_SEGMENT * if start - last.end >= PAUSE { 1.0 } else { 2.0 };
            last.unspoken != is_spoken && start - last.start < most
        };
        if !(is_open && segments.last().is_some_and(goes_on)) {
            let source = nearest(heard, f64::midpoint(start, end));
            let (id, speaker) = (segments.len(), source.and_then(|it| it.speaker.clone()));
            let language = source.map(|it| it.language.clone()).unwrap_or_default();
            segments.push(Segment {
                id,
                start,
                speaker,
                language,
                unspoken: !is_spoken,
                ..Segment::default()
            });
        }
        let segment = segments.last_mut().expect("one is open");
        segment.text += &unit.text;
        segment.end = end;
        segment.words.push(Word::new(start..end, &unit.text, probability));
        unspoken.extend((!is_spoken).then_some(index));
        is_open = !unit.ends_sentence;
    }

    let missing = unspoken.chunk_by(|a, b| a + 1 == *b).map(|run| {
        format!(
            "{} word(s) of the text were not heard, from line {}",
            run.len(),
            written[run[0]].line
        )
    });
    let extra = matches.extra.iter().filter(|run| run.len() >= LEAST_EXTRA_WORDS).map(|run| {
        let (start, end) = (spoken[run.start].time.start, spoken[run.end - 1].time.end);
        format!("the text lacks what is said from {start:.1} to {end:.1} s")
    });
    (segments, [limited(missing.collect()), limited(extra.collect())].concat())
}

fn nearest(segments: &[Segment], time: f64) -> Option<&Segment> {
    segments.get(segments.partition_point(|segment| segment.end < time)).or(segments.last())
}

/// The first few `warnings`, and a count of the rest.
fn limited(mut warnings: Vec<String>) -> Vec<String> {
    let more = warnings.len().saturating_sub(MAX_WARNINGS);
    warnings.truncate(MAX_WARNINGS);
    warnings.extend((more > 0).then(|| format!("and {more} more of that kind")));
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word takes 0.3 s and is heard as it is written. A line is followed by a second's pause.
    fn aligned(script: &str, said: &str) -> (Vec<Segment>, Vec<String>) {
        let (mut heard, mut voiced, mut start) = (Vec::new(), Voiced::default(), 1.0);
        for line in said.lines() {
            let mut segment = Segment::new(start..start, line);
            for word in line.split(' ') {
                segment.words.push(Word::new(start..start + 0.3, format!(" {word}"), 1.0));
                start += 0.3;
            }
            segment.end = start;
            voiced.extend(Some(segment.start..start));
            heard.push(segment);
            start += 1.0;
        }
        align(script, &heard, &voiced)
    }

    fn starts(segments: &[Segment]) -> Vec<Option<f64>> {
        segments.iter().map(|it| (!it.unspoken).then_some(it.start)).collect()
    }

    #[test]
    fn misheard_words_and_numbers_are_timed_and_keep_their_spelling() {
        let script = "In eighteen fifty one, Ossoli wrote.\r\nWhomsoever you see — ask him!";
        let (segments, warnings) =
            aligned(script, "in 1851 a solely wrote\nwhom so ever you see ask him");
        let found = Vec::from_iter(segments.iter().map(|it| (it.start, it.end, it.text.trim())));
        let lines = Vec::from_iter(script.lines());
        assert_eq!((found, warnings), (vec![(1.0, 2.5, lines[0]), (3.5, 5.6, lines[1])], vec![]));
    }

    #[test]
    fn a_passage_that_one_side_lacks_moves_no_other() {
        let (first, last) = ("the train leaves the station early", "so please bring a warm coat");
        let (written, ad_libbed) =
            ("and the ferry waits for the tide", "oh I have left my notes in the car again");
        let said = [first, ad_libbed, last].join("\n");
        let (segments, warnings) = aligned(&[first, last, written].join("\n"), &said);
        assert_eq!(starts(&segments), [Some(1.0), Some(7.8), None]);
        assert!(
            warnings[0].starts_with("7 word(s)") && warnings[0].ends_with("line 3"),
            "{warnings:?}"
        );
        assert!(warnings[1].ends_with("from 3.8 to 6.8 s"), "{warnings:?}");
        assert_eq!(starts(&aligned(first, "").0), [None]);
    }

    #[test]
    fn a_heading_is_not_spoken_and_a_name_stays_with_its_line() {
        let script =
            "Preface\nHOST: the train leaves early.\n[MUSIC]\nGUEST: bring a warm coat.\n* * *";
        let (segments, _) = aligned(script, "the train leaves early\nbring a warm coat");
        assert_eq!(starts(&segments), [None, Some(1.0), None, Some(3.2), None]);
    }

    #[test]
    fn a_script_without_spaces_is_timed_by_its_characters() {
        let (segments, _) = aligned("今天天气很好。我们去公园吧。", "今天 天汽 很好\n我们 去 公园");
        assert_eq!(starts(&segments), [Some(1.0), Some(2.9)]);
        assert_eq!((segments[0].words.len(), segments[0].words[2].start), (6, 1.3));
    }

    #[test]
    fn a_long_text_that_repeats_itself_stays_in_step() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut line =
            |_| Vec::from_iter((0..10).map(|_| format!("w{}", random.u16(..500)))).join(" ");
        let text = vec![Vec::from_iter((0..40).map(&mut line)).join("\n"); 30].join("\n");
        let expected = (0..1200).map(|line| Some(1.0 + 4.0 * f64::from(line)));
        assert_eq!(starts(&aligned(&text, &text.replace("w1", "x")).0), Vec::from_iter(expected));
    }

    #[test]
    fn any_script_keeps_its_characters_and_its_times_go_forwards() {
        let pieces = [
            "a", "the", "coat", "12", " ", " ", " ", "\n", ".", "—", "“", "語", "ก็", "é", "\t",
            "\u{200d}",
        ];
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut text = || {
                String::from_iter(
                    (0..random.usize(..60)).map(|_| pieces[random.usize(..pieces.len())]),
                )
            };
            let (script, said) = (text(), text());
            let (segments, _) = aligned(&script, &said);
            let solid = |text: &str| text.replace(char::is_whitespace, "");
            assert_eq!(
                solid(&String::from_iter(segments.iter().map(|it| &*it.text))),
                solid(&script)
            );
            let times = segments.iter().flat_map(|it| &it.words).flat_map(|it| [it.start, it.end]);
            assert!([0.0].into_iter().chain(times).chain([1e3]).is_sorted(), "{script:?} {said:?}");
        }
    }
}
