//! Subtitle files whose sentences are replaced.

use latimer::Subtitles;

const SRT: &str = "1\n00:00:01,000 --> 00:00:03,000\n{\\an8}<i>The train that we\nwanted to take</i>\n\n\
                   2\n00:00:03,100 --> 00:00:05,000\nhas left. It is <b>late</b> now.\n\n\
                   3\n00:00:06,000 --> 00:00:08,000\n- Really?\n- Yes.\n\n";

fn sentences(text: &str) -> Vec<String> {
    text.parse::<Subtitles>().unwrap().sentences().map(str::to_owned).collect()
}

fn replaced(text: &str, translations: &[&str]) -> String {
    text.parse::<Subtitles>().unwrap().with_sentences(translations).unwrap()
}

#[test]
fn a_sentence_across_cues_is_one_and_is_spread_over_their_times() {
    let expected =
        ["The train that we wanted to take has left.", "It is late now.", "Really?", "Yes."];
    assert_eq!(sentences(SRT), expected);
    let german =
        ["Der Zug, den wir nehmen wollten, ist weg.", "Es ist spät jetzt.", "Wirklich?", "Ja."];
    assert_eq!(
        replaced(SRT, &german),
        "1\n00:00:01,000 --> 00:00:03,000\n{\\an8}<i>Der Zug, den wir nehmen wollten,</i>\n\n\
         2\n00:00:03,100 --> 00:00:05,000\nist weg. Es ist <b>spät</b> jetzt.\n\n\
         3\n00:00:06,000 --> 00:00:08,000\n- Wirklich?\n- Ja.\n\n"
    );
}

#[test]
fn a_file_as_editors_save_it_gives_the_same() {
    let clean = replaced(SRT, &["A b c d.", "E f g.", "H?", "I."]);
    let variants = [
        format!("\u{feff}\n{}\u{1a}", SRT.replace('\n', "\r\n")),
        SRT.replace('\n', "\r"),
        SRT.replace("-->", "—>").replace("we\n", "we\\N").replace("?\n", "?<br>"),
        SRT.replace('\n', "\r\r\n"),
        SRT.replace('\n', " \t\n"),
        SRT.replace('\n', "\n\n"),
        SRT.replace("\n\n", "\n").trim_end().into(),
        SRT.replace("1\n", "").replace("\n2\n", "\n").replace("\n3\n", "\n17\n"),
        SRT.replace("00:00:0", "0:0:").replace(",000", ".0").replace(" --> ", "-->"),
        SRT.replace("\n2\n", "\n\u{feff}1\n").replace(",100", ":100"),
    ];
    for variant in variants {
        assert!(Subtitles::begin_with(&variant), "{variant:?}");
        assert_eq!(replaced(&variant, &["A b c d.", "E f g.", "H?", "I."]), clean, "{variant:?}");
    }
    assert!(
        !["", "1\n2\n", "a --> b", "12:30 is late", "10:00 -> 11:00 Lunch"]
            .into_iter()
            .any(Subtitles::begin_with)
    );
}

#[test]
fn webvtt_keeps_its_blocks_settings_and_voices_and_a_translation_stays_text() {
    let file = |first: &str, second: &str| {
        format!(
            "WEBVTT - a film\nKind: captions\n\nSTYLE\n::cue {{ color: red }}\n\nintro\n\
             00:01.000 --> 00:02.000 line:0\n<v Ada>{first}\n\nNOTE keep this\n\n\
             00:02.000 --> 00:03.000\n<v Bo>{second}\n\n"
        )
    };
    let source = file("Salt &amp; pepper and", "oil");
    assert_eq!(sentences(&source), ["Salt & pepper and", "oil"]);
    assert_eq!(
        replaced(&source, &["a\n\n--> <b>", "c & d"]),
        file("a -&gt; &lt;b&gt;", "c &amp; d")
    );
}

#[test]
fn labels_sounds_and_ellipses_are_not_part_of_a_sentence() {
    let cues = ["[Ada] I meant to...", "[Ada] ...tell you", "[door slams]", "BO: ♪ Home ♪", "♪ ♪"];
    assert_eq!(sentences(&srt(&cues)), ["I meant to tell you", "door slams", "Home"]);
    assert_eq!(
        replaced(&srt(&cues), &["Ich wollte es sagen", "Tür knallt", ""]),
        srt(&["[Ada] Ich wollte", "[Ada] es sagen", "[Tür knallt]", "BO: ♪ Home ♪", "♪ ♪"])
    );
}

#[test]
fn a_cue_that_is_left_without_a_word_gives_its_time_away() {
    let source = "1\n00:00:01,000 --> 00:00:02,000\nThank you\n\n2\n00:00:02,000 --> 00:00:04,000\nvery much.\n";
    assert_eq!(replaced(source, &["Danke."]), "1\n00:00:01,000 --> 00:00:04,000\nDanke.\n\n");
    assert_eq!(replaced(source, &["非常感谢你。"]).matches("-->").count(), 2);
}

fn srt(cues: &[&str]) -> String {
    let cue = |(at, text)| format!("{at}\n00:00:0{at},000 --> 00:00:0{},000\n{text}\n\n", at + 1);
    (1..).zip(cues).map(cue).collect()
}

#[test]
fn what_only_looks_like_a_time_a_label_or_a_continuation_is_text() {
    let cues = [
        "Open 9:00 to 5:00, or\n9:00 -> 17:00 in May.",
        "We need plan B.",
        "I was going to--",
        "HERE IS WHAT I WANT: RUN.",
        ".5 mg.",
        "-Who?\n-3 men.",
    ];
    let expected = [
        "Open 9:00 to 5:00, or 9:00 -> 17:00 in May.",
        cues[1],
        cues[2],
        cues[3],
        cues[4],
        "Who?",
        "3 men.",
    ];
    assert_eq!(sentences(&srt(&cues)), expected);
}

#[test]
fn tags_stay_in_order_and_closed_however_few_the_words() {
    assert_eq!(
        replaced(&srt(&["Thank you <b>so</b> very <i>very</i> much."]), &["Vielen Dank."]),
        srt(&["Vielen <b>Dank.</b>"])
    );
    let cues = srt(&["Thank you", "<i>very much.\n- Bye.</i>"]);
    assert_eq!(replaced(&cues, &["Danke.", "Tschüss."]), srt(&["Danke.", "<i>- Tschüss.</i>"]));
}

#[test]
fn rolling_captions_say_each_line_once() {
    let rolling = "WEBVTT\n\n00:01.000 --> 00:02.000\n \nwe<00:00:01.500><c> go</c>\n\n\
                   00:02.000 --> 00:02.010\nwe go\n \n\n\
                   00:02.010 --> 00:03.000\nwe go\nhome<00:00:02.500><c> now</c>\n";
    assert_eq!(sentences(rolling), ["we go home now"]);
}

#[test]
fn a_fault_is_refused_with_its_line() {
    let refusal = |text: &str| text.parse::<Subtitles>().unwrap_err().to_string();
    assert!(refusal(&SRT.replace("05,000", "0x,000")).starts_with("line 7: its times"));
    assert!(refusal(&SRT.replace("05,000", "02,000")).starts_with("line 7: the cue ends"));
    assert!(refusal("Hello\n").starts_with("line 1: a subtitle file starts"));
    assert!(refusal(&format!("{SRT}{}", "a".repeat(20_000))).contains("limit"));
}

#[test]
fn any_text_gives_a_file_that_opens_and_has_every_word_of_its_translations() {
    let pieces = [
        "a", "Word", "12", " ", " ", "\n", ". ", "...", "- ", "<i>", "</i>", "<", "{\\", "}", "[",
        "]", "(", ")", "♪", "語", "。", "\"", "AB: ", "&amp;", "<v X>", "é", "\u{a0}", "#",
    ];
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = |most| {
            String::from_iter(
                (0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]),
            )
        };
        let header = if seed % 2 == 0 { "WEBVTT\n\n" } else { "" };
        let cues =
            (1..6).map(|at| format!("00:00:0{at}.000 --> 00:00:0{}.000\n{}\n\n", at + 1, text(14)));
        let source = header.to_owned() + &String::from_iter(cues);
        let subtitles: Subtitles = source.parse().unwrap();
        let translations = Vec::from_iter(subtitles.sentences().map(|_| text(30) + "Z"));
        let written = subtitles.with_sentences(&translations).unwrap();
        assert_eq!(written.matches('Z').count(), translations.len(), "{source:?} {written:?}");
        assert!(written.contains("01.000 -->") || written.contains("01,000 -->"), "{source:?}");
        assert!(written.replace(',', ".").contains("06.000\n"), "{source:?}");
        written.parse::<Subtitles>().unwrap();
    }
}
