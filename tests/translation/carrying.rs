//! A translation has all that its source has, or says what it lacks.

use latimer::{TranslateOptions, Translation};

use crate::{load, t5};

fn to_german() -> TranslateOptions {
    TranslateOptions::default().source_language("en").target_language("de")
}

fn translate(text: &str) -> Translation {
    t5().translate(text, &to_german()).unwrap()
}

#[test]
fn markup_and_symbols_around_sentences_stay_where_they_are() {
    // Transformers' translations of the two sentences.
    let fill =
        |frame: &str, [house, trains]: [&str; 2]| frame.replace('T', trains).replace('H', house);
    for frame in [
        "<i>H</i>",
        "{\\an8}♪ H ♪\n\n♪ ♪\n👍🏽",
        "H 👨‍👩‍👧 <b>T</b>",
        "<p class=\"a. B\">H</p><p>T</p>",
        "東京。",
    ] {
        let translation = translate(&fill(frame, ["The house is wonderful.", "I like trains."]));
        assert_eq!(translation.text, fill(frame, ["Das Haus ist wunderbar.", "Ich mag Züge."]));
        assert_eq!(translation.warnings, [""; 0]);
    }
}

#[test]
fn what_the_vocabulary_lacks_goes_back_into_its_sentence() {
    let cases: [(&str, &[&str]); 9] = [
        ("His name is Dvořák and he lives in 東京.", &["Name ist Dvořák", "in 東京."]),
        ("His name is Dvor\u{30c}a\u{301}k.", &["Name ist Dvor\u{30c}a\u{301}k."]),
        ("We met Wałęsa in Москва.", &["Wir", "Wałęsa", "Москва"]),
        ("The house is <b>very</b> big.", &["Das Haus ist <b>sehr</b> groß."]),
        ("The house is <b>big</b> 東京 and old.", &["</b> 東京 und"]),
        ("The house is very big.\0", &["sehr groß."]),
        ("I like trains👍 and the house.", &["Züge👍 und"]),
        ("The file is in C:\\Users\\{name} today.", &["Datei", "C:\\Users\\{name}"]),
        ("The X1 is a train from Łódź.", &["X1", "Zug", "Łódź"]),
    ];
    for (source, parts) in cases {
        let Translation { text, warnings, .. } = translate(source);
        assert!(
            parts.iter().all(|part| text.contains(part)) && warnings.is_empty(),
            "{text} {warnings:?}"
        );
    }
}

#[test]
fn an_address_of_any_length_is_copied() {
    let address = format!("data:image/png;base64,{}", "iVBORw0K".repeat(20_000));
    let Translation { text, warnings, .. } =
        translate(&format!("The picture is at {address} today."));
    assert!(
        text.contains("Bild") && text.contains(&address) && warnings.is_empty(),
        "{warnings:?}"
    );
}

#[test]
fn what_cannot_be_put_back_is_reported() {
    let cut = t5()
        .translate("The house is wonderful in 東京 today.", &to_german().max_length(3))
        .unwrap();
    assert_eq!(cut.text, "Das Haus ist 東京");
    assert!(
        cut.warnings[0].contains("limit on length") && cut.warnings[1].contains("東京"),
        "{cut:?}"
    );

    let summary =
        t5().translate("summarize: He lives in 東京", &TranslateOptions::default().max_length(3));
    assert!(
        summary
            .unwrap()
            .warnings
            .iter()
            .any(|warning| warning.contains("cannot read all of \"東京\""))
    );

    // T5 has no Ö to write Österreich with.
    let Translation { text, warnings, .. } = translate("Thank you.\nHe lives in Austria.");
    assert!(
        text.contains(" sterreich") && warnings[0].starts_with("line 2: "),
        "{text} {warnings:?}"
    );
}

#[test]
fn no_unspellable_text_is_lost_whatever_the_model_writes() {
    let items =
        ["♪", "👍", "<i>", "</i>", "<br/>", "東京", "Ωμέγα", "{\\b1}", "me@x.org", "\u{fffd}"];
    let words = ["the", "rest", "tea.", "Ha", "or,", "<", ">", "{", "é", "\u{301}", "\u{a0}", "\n"];
    let (translator, mut rng) = (load("marian-hf"), fastrand::Rng::with_seed(1));
    for _ in 0..200 {
        let chosen = Vec::from_iter((0..rng.usize(1..9)).map(|_| match rng.bool() {
            true => items[rng.usize(..items.len())],
            false => words[rng.usize(..words.len())],
        }));
        let source = chosen.join(if rng.u8(..4) == 0 { "" } else { " " });
        let options = TranslateOptions::default().max_length(4).split_sentences(rng.bool());
        let text = translator.translate(&source, &options).unwrap().text;
        assert_eq!(text.matches('\n').count(), source.matches('\n').count(), "{source:?}");
        for item in items {
            assert_eq!(
                text.matches(item).count(),
                source.matches(item).count(),
                "{source:?}: {text:?}"
            );
        }
    }
}

#[test]
fn text_without_punctuation_is_translated_to_its_end() {
    let things = [
        ("dog", "Hund"),
        ("church", "Kirche"),
        ("school", "Schule"),
        ("bridge", "Brücke"),
        ("city", "Stadt"),
        ("book", "Buch"),
    ];
    let clause = |(thing, _)| {
        format!("yesterday we talked for a long time about the {thing} with our friends")
    };
    let Translation { text, warnings, .. } =
        translate(&things.repeat(2).into_iter().map(clause).collect::<Vec<_>>().join(" and "));
    assert!(things.iter().all(|(_, thing)| text.matches(thing).count() == 2), "{text}");
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn more_sentences_than_are_under_way_at_once_keep_their_order() {
    let (translator, options) =
        (load("marian-hf"), TranslateOptions::default().beam_size(1).max_length(2));
    let lines = ["the rest", "♪", "a tea", "", "or even"].join("\n") + "\n";
    let once = translator.translate(&lines, &options).unwrap();
    let many = translator.translate(&lines.repeat(400), &options).unwrap();
    assert_eq!((many.text, many.warnings.len()), (once.text.repeat(400), 21));
}

#[test]
fn a_huge_line_that_is_not_split_is_reported() {
    let options = TranslateOptions::default().split_sentences(false).max_length(2);
    let translation = load("marian-hf").translate(&"tea ".repeat(1 << 20), &options).unwrap();
    assert!(translation.source_truncated && translation.warnings[0].contains("too long"));
}

#[test]
fn the_line_breaks_of_subtitles_and_colour_codes_are_tags_and_a_path_is_not() {
    let frame = |[house, trains]: [&str; 2]| format!("\u{1b}[32m{house}\u{1b}[0m\\N{trains}");
    let translation = translate(&frame(["The house is wonderful.", "I like trains."]));
    assert_eq!(translation.text, frame(["Das Haus ist wunderbar.", "Ich mag Züge."]));
    let text = translate("The file is in C:\\New\\home today.").text;
    assert!(text.contains("Datei") && text.contains("C:\\New\\home"), "{text}");
}

#[test]
fn one_translation_of_unlike_sentences_is_reported() {
    // t5-small answers hotel reviews with stock sentences.
    let review = "okay so we stayed there for two nights and the room was small but clean the staff \
        did not speak much english and we had to ask three times for towels in the morning we walked \
        to the old town and had breakfast in a bakery because the hotel wanted twenty euros then we \
        took the train to the coast and my sister lost her phone on the beach";
    let is_reported = |text: &str| {
        translate(text).warnings.iter().any(|warning| warning.contains("may be invented"))
    };
    assert!(is_reported(review), "{:?}", translate(review));
    assert!(!is_reported(&"The ferry leaves the harbour at nine in the morning. ".repeat(2)));
}
