//! Paragraphs are split where a reader would split them, and nothing is lost.

use latimer_models_transformer::text::{clauses, join, sentences};

/// Each `|` marks a boundary.
fn assert_splits(marked: &[&str]) {
    for marked in marked {
        let expected: Vec<&str> = marked.split('|').map(str::trim).collect();
        assert_eq!(sentences(&marked.replace('|', "")), expected);
    }
}

#[test]
fn a_stop_before_a_capital_or_a_number_ends_a_sentence() {
    assert_splits(&[
        "It rained.| We stayed in!| Did you?|  40 people did.",
        "Es regnet.| Über uns auch.",
        "Llueve.| ¿Vienes?| ¡Claro!",
        "Идёт дождь.| Мы дома.",
        "It closed in 1998.| Nobody minded.",
    ]);
}

#[test]
fn abbreviations_and_initials_do_not() {
    assert_splits(&[
        "Dr. Okoro met Mrs. Lind on Mt. Kenya.",
        "J. R. Hartley wrote to the U.S. Senate, e.g. The Committee.",
        "See Fig. 3 and No. 12 from Sept. 4.",
        "Das kostet ca. 5 Mio. Euro, z. B. Miete bzw. Strom.",
        "Acme Inc. Chairman Lee spoke at 9 a.m. Monday.",
    ]);
}

#[test]
fn an_abbreviation_ends_a_sentence_when_the_next_word_clearly_starts_one() {
    assert_splits(&[
        "She moved to the U.S.| He stayed.",
        "We sell nails, glue etc.| They sell tea.",
    ]);
}

#[test]
fn numbers_and_addresses_stay_whole() {
    assert_splits(&[
        "It costs 3.50 at example.org/a.Html?Q=1.| Write to A.B@example.org.",
        "Am 3. Mai feiert sie ihren 80. Geburtstag.| Der 1. FC kommt am 4. 5. 2031.",
        "Er wurde 80.| Das war schön.",
        "1. Open the box.",
    ]);
}

#[test]
fn closing_quotes_and_brackets_stay_with_their_sentence() {
    assert_splits(&[
        "\"Go home.\"| \"Why?\" she asked.",
        "„Komm her!“| Er kam.| »Gut.«| Sie ging.",
        "« Viens ici. »| Il vint.| « Bien ! » dit-elle.",
        "It sank (Why? Nobody knows.) last year.| (It was old.)| We left.",
    ]);
}

#[test]
fn an_ellipsis_ends_a_sentence_only_before_a_clear_start() {
    assert_splits(&["Well... I wonder… Paris, maybe . . . Rome.", "We waited...| Then it came."]);
}

#[test]
fn other_scripts_have_their_own_stops() {
    assert_splits(&[
        "雨が降った。|家にいた！|「行こう。」と彼は言った。",
        "他说：“走吧。”|我们走了。|“好！”|真的吗?|是的。",
        "बारिश हुई।| हम घर पर रहे।",
        "هل تمطر؟| نعم.| نحن في البيت.",
        "비가 왔다.| 집에 있었다.",
    ]);
}

#[test]
fn only_spaces_are_lost() {
    assert!(sentences(" \t ").is_empty());
    let alphabet: Vec<char> = "aZ3é雨と.. \u{a0}!?…。।\"“»«()「」".chars().collect();
    let visible = |text: &str| text.replace(char::is_whitespace, "");
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..3000 {
        let line: String =
            (0..random.usize(..80)).map(|_| random.choice(&alphabet).unwrap()).collect();
        let found = sentences(&line);
        assert_eq!(visible(&found.concat()), visible(&line));
        assert!(found.iter().all(|sentence| !sentence.is_empty() && *sentence == sentence.trim()));
    }
}

/// At this length, time that grew with the square would be minutes.
#[test]
fn a_huge_line_without_a_boundary_is_quick() {
    for unit in ["a.", ". ", "Dr. ", "!\"", "。(", "1"] {
        assert_eq!(sentences(&unit.repeat(100_000)).len(), 1, "{unit}");
    }
}

#[test]
fn sentences_are_joined_by_a_space_unless_the_script_has_none() {
    let joined = |parts: &[&str]| join(&Vec::from_iter(parts.iter().map(|&part| part.to_owned())));
    assert_eq!(joined(&["It rained.", "", "We stayed."]), "It rained. We stayed.");
    assert_eq!(
        joined(&["下雨了。", "NHK说“好。”", "真的吗?", "是的"]),
        "下雨了。NHK说“好。”真的吗?是的"
    );
    assert_eq!(joined(&["비가 왔다.", "집에 있었다."]), "비가 왔다. 집에 있었다.");
    assert_eq!(joined(&[]), "");
}

#[test]
fn a_long_sentence_stays_whole_and_text_that_runs_on_is_cut_at_its_best_places() {
    let clause = "the ferry leaves the harbour at seven in the morning as it always does";
    for whole in [[clause; 2].join(" "), [clause; 5].join(", ") + "."] {
        assert_eq!(clauses(&whole), [&whole]);
    }
    for (end, start) in [(".", ""), (",", ""), ("", "but "), ("", "The ")] {
        let part = format!("{start}{clause}{end}");
        assert_eq!(clauses(&[&*part; 7].join(" ")), [&part; 7]);
    }
}

#[test]
fn text_that_runs_on_loses_nothing_in_any_script() {
    for (word, longest) in
        [("ferry ", 20 * 6), ("渡し船は港を出る", 40), ("เรือข้ามฟากออกจากท่า", 140)]
    {
        let text = word.repeat(500);
        let parts = clauses(text.trim());
        assert!(parts.iter().all(|part| (8..=longest).contains(&part.chars().count())), "{word}");
        assert_eq!(parts.join(if word.ends_with(' ') { " " } else { "" }), text.trim());
    }
}
