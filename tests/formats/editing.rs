//! Glossaries, edits, and transcripts that were saved.

use latimer::{Format, Glossary, Segment, Transcript};

use crate::{plain, segment};

fn corrected(entries: &str, text: &str) -> Segment {
    let mut heard = segment(0.0, text);
    entries.parse::<Glossary>().unwrap().apply(&mut heard);
    assert_eq!(String::from_iter(heard.words.iter().map(|word| &*word.text)), heard.text);
    heard
}

fn times(segment: &Segment) -> Vec<(&str, f64, f64)> {
    segment.words.iter().map(|word| (&*word.text, word.start, word.end)).collect()
}

#[test]
fn a_glossary_replaces_whole_words_once_and_the_longest_first() {
    let cases = [
        ("cat => dog", "Cat, a cat's catalogue", "Dog, a dog's catalogue"),
        ("a => b\nb => c", "a b", "b c"),
        ("new => old\nnew york => NYC", "new New  York, new yorker", "old NYC, old yorker"),
        ("Cube control => kubectl", "Cube control works", "kubectl works"),
        ("don => Don", "don don't", "Don don't"),
        ("it's => it is", "It’s", "It is"),
        ("e\u{301}te\u{301} => ÉTÉ", "l'été", "l'ÉTÉ"),
        ("\"a, b\"\t\"c \"\"d\"\"\"\t\t", "a, b", "c \"d\""),
        ("北京 => 南京", "我在北京。", "我在南京。"),
        ("c++ => $1 \\n (.*)", "in C++.", "in $1 \\n (.*)."),
        ("\u{feff}# names\r\n\r\nann\tAnne\r\n", "ann", "Anne"),
    ];
    for (entries, text, expected) in cases {
        assert_eq!(corrected(entries, text).text.trim(), expected);
    }
}

#[test]
fn a_replacement_takes_the_time_of_what_it_replaces() {
    let heard =
        corrected("lattice mirror => Latimer\ngonna => got to", "so lattice mirror, gonna win");
    let expected = [
        (" so", 0.0, 0.5),
        (" Latimer,", 0.75, 2.0),
        (" got", 2.25, 2.536),
        (" to", 2.536, 2.75),
        (" win", 3.0, 3.5),
    ];
    assert_eq!(times(&heard), expected);
}

#[test]
fn a_faulty_glossary_names_its_line() {
    let long = format!("\n{} => b", "a ".repeat(200));
    for entries in ["a => b\nc", "\na =>", "\na\tb\tc", "a => b\r\nA => c", &long] {
        let error = entries.parse::<Glossary>().unwrap_err().to_string();
        assert!(error.contains("line 2: "), "{error}");
    }
}

#[test]
fn any_edit_leaves_words_that_spell_the_text_in_order() {
    let vocabulary = ["a", "bb", "é,", "中文", "1.5", "", "x-y"];
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = || {
            let count = random.usize(1..9);
            Vec::from_iter((0..count).map(|_| random.choice(vocabulary).unwrap())).join(" ")
        };
        let mut heard = segment(2.0, &text());
        heard.text = text();
        heard.fit_words_to_text();
        assert_eq!(String::from_iter(heard.words.iter().map(|word| &*word.text)), heard.text);
        let inner = heard.words.iter().flat_map(|word| [word.start, word.end]);
        assert!([heard.start].into_iter().chain(inner).chain([heard.end]).is_sorted(), "{seed}");
    }
}

#[test]
fn an_edit_moves_no_other_word() {
    let mut heard = segment(0.0, "one too three um four");
    heard.text = " one two three four".into();
    assert!(heard.fit_words_to_text() && !heard.fit_words_to_text());
    let [one, two, three, four] = times(&heard)[..] else { panic!("{heard:?}") };
    assert_eq!([one, two, three], [(" one", 0.0, 0.5), (" two", 0.75, 1.25), (" three", 1.5, 2.0)]);
    assert_eq!(four, (" four", 3.0, 3.5));
}

#[test]
fn a_saved_transcript_is_written_again_unchanged() {
    let mut heard = [segment(0.25, "Good \"morning\"."), segment(4.0, "Bye.")];
    (heard[1].id, heard[1].channel, heard[1].avg_logprob) = (1, Some(2), -0.3);
    heard[0].channel = Some(1);
    let json = plain(Format::Json, &heard);
    assert_eq!(Transcript::from_json(&json).unwrap().segments, heard);
}

#[test]
fn the_words_follow_a_segment_that_was_divided_or_moved() {
    let mut half = segment(0.0, "so it is so it is");
    (half.start, half.text) = (2.1, "so it is".into());
    assert!(half.fit_words_to_text());
    assert_eq!(times(&half), [("so", 2.25, 2.75), (" it", 3.0, 3.5), (" is", 3.75, 4.25)]);

    (half.start, half.end) = (10.0, 12.0);
    assert!(half.fit_words_to_text());
    assert_eq!(times(&half), [("so", 10.0, 10.5), (" it", 10.75, 11.25), (" is", 11.5, 12.0)]);
}

#[test]
fn typed_segments_are_put_in_order_and_kept_apart() {
    let json = r#"{"segments": [
        {"start": 5, "end": 6, "text": "World."}, {"start": 1, "end": 2, "text": "Hello."}]}"#;
    assert_eq!(Transcript::from_json(json).unwrap().text(), "Hello. World.");
    let error = Transcript::from_json(&json.replace("6,", "6, \"channel\": 1,")).unwrap_err();
    assert!(error.to_string().contains("at 1 s lacks its channel"), "{error}");
}
