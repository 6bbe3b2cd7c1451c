//! How much a break between two words disturbs a reader.

/// The cost at the end of a clause. That of a sentence's end is zero.
const CLAUSE: f64 = 2.0;

const CLOSING: &str = "\"')]}”’»›」』）】》〉";
const OPENING: &str = "([{“‘„«‹¿¡「『（【《〈";
const SENTENCE_ENDS: &str = ".!?…。！？؟।۔";
const CLAUSE_ENDS: &str = ",;:—–、，；：،؛";
/// Japanese starts no line with these.
const SMALL_KANA: &str = "ぁぃぅぇぉっゃゅょァィゥェォッャュョー々";

// One list serves English, German, French, Spanish, Italian and Portuguese, since a translated or
// edited transcript need not be in the language that was spoken.
const TITLES: &str = "mr mrs ms dr prof st sr sra mme mlle hr nr vs";
const CONJUNCTIONS: &str = "and but or because although though while whereas when where which who \
    whom whose that if unless until since than und aber oder weil dass wenn et mais ou que qui \
    quand y pero porque cuando che perché mas quando";
const PREPOSITIONS: &str = "of to in on at for with from by about into onto upon over under \
    through between without before after as like von zu mit für auf aus bei nach de du à dans pour \
    avec sur en con por para di da per com em";
/// Words that lead straight into the next.
const DETERMINERS: &str = "a an the my your his its our their i very der die das den dem ein eine \
    einen le la les un une des el los las una il gli os uma";

/// Whether `word` ends a sentence, given the text after it.
pub(crate) fn ends_sentence(word: &str, next: &str) -> bool {
    let word = without_closing(word);
    let stem = word.strip_suffix('.').map(str::trim_start);
    let is_initial = |stem: &str| {
        stem != "I" && stem.starts_with(char::is_uppercase) && stem.chars().nth(1).is_none()
    };
    word.ends_with(|c: char| SENTENCE_ENDS.contains(c))
        && !stem.is_some_and(|stem| is_initial(stem) || is_in(TITLES, stem))
        && !next.trim_start().starts_with(char::is_lowercase)
}

/// The cost of a break between `word` and the `next`, which has any space before it.
pub(crate) fn cost(word: &str, next: &str, pause: f64) -> f64 {
    if ends_sentence(word, next) {
        return 0.0;
    }
    let (last, first) = (word.trim(), next.trim_matches(|c: char| !c.is_alphanumeric()));
    let is_punctuated = without_closing(word).ends_with(|c: char| CLAUSE_ENDS.contains(c))
        || ends_sentence(word, "");
    let leads_on = [DETERMINERS, PREPOSITIONS, CONJUNCTIONS, TITLES]
        .iter()
        .any(|list| is_in(list, last.trim_end_matches('.')));
    let by_words: f64 = match () {
        () if is_punctuated => return CLAUSE,
        // The first is a verb's particle, as in "froze over in January".
        () if is_in(PREPOSITIONS, last) && is_in(PREPOSITIONS, first) => 8.0,
        () if leads_on => 16.0,
        () if is_in(CONJUNCTIONS, first) => 6.0,
        () if is_in(PREPOSITIONS, first) && !first.eq_ignore_ascii_case("of") => 8.0,
        () if !next.starts_with(' ') => unspaced_cost(word, next),
        () => 11.0,
    };
    // A pause of half a second is nearly as good as a comma.
    (by_words - 20.0 * pause.clamp(0.0, 0.5)).max(CLAUSE + 1.0)
}

/// Without spaces, a break may fall inside a word. In Japanese, a phrase tends to start in kanji or
/// katakana, and to end in hiragana.
fn unspaced_cost(word: &str, next: &str) -> f64 {
    let is_hiragana = |c: char| ('\u{3041}'..='\u{309F}').contains(&c);
    let is_katakana = |c: char| ('\u{30A1}'..='\u{30FF}').contains(&c);
    match (word.ends_with(is_hiragana), next.starts_with(is_hiragana)) {
        (true, false) => 7.0,
        (false, true) => 30.0,
        _ if word.ends_with(is_katakana) && next.starts_with(is_katakana) => 30.0,
        _ => 20.0,
    }
}

/// Whether no line may end with `word` and the next start with `next`.
pub(crate) fn is_forbidden(word: &str, next: &str) -> bool {
    let is_trailing =
        |c: char| [CLOSING, SENTENCE_ENDS, CLAUSE_ENDS].iter().any(|marks| marks.contains(c));
    word.trim().chars().all(|c| OPENING.contains(c))
        || next.trim().chars().all(is_trailing)
        || next.starts_with(|c: char| SMALL_KANA.contains(c) || !c.is_ascii() && is_trailing(c))
}

fn without_closing(word: &str) -> &str {
    word.trim_end_matches(|c: char| CLOSING.contains(c) || c.is_whitespace())
}

fn is_in(list: &str, word: &str) -> bool {
    let word = word.to_lowercase();
    list.split_ascii_whitespace().any(|listed| listed == word)
}
