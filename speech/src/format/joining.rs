//! Which timed words are one word to a reader, and so are never parted in subtitles.
//!
//! Whisper times `$1,250` as `$1` and `,250`, and `well-known` as `well` and `-known`.

/// Signs that French, German and others set a space before, though they belong to the number.
const UNIT_SIGNS: [char; 8] = ['%', '‰', '°', '€', '$', '£', '¥', '₽'];
/// Unicode counts these as letters.
const HAN_NUMERALS: &str = "〇零一二三四五六七八九十百千万萬億亿兆两兩";
/// A longer run of groups of three digits is a list of numbers.
const MAX_GROUPS: usize = 4;

/// Whether `next`, with any space before it, belongs to the `word` before it.
pub(crate) fn continues(word: &str, next: &str) -> bool {
    let (Some(last), Some(first)) = (word.chars().next_back(), next.chars().next()) else {
        return true;
    };
    if let Some(next) = next.strip_prefix(' ') {
        return last.is_ascii_digit() && (is_unit(next) || is_next_group(word, next));
    }
    let is_numeral = |c: char| c.is_numeric() || HAN_NUMERALS.contains(c);
    match (is_unspaced(last), is_unspaced(first)) {
        (false, false) => last != ' ' || word.trim().is_empty(),
        _ => is_numeral(last) && is_numeral(first),
    }
}

fn is_unit(word: &str) -> bool {
    word.starts_with(UNIT_SIGNS) && !word.contains(char::is_numeric)
}

/// As in `1 250 000`.
fn is_next_group(number: &str, next: &str) -> bool {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let number = number.trim_start_matches(|c: char| !c.is_alphanumeric());
    let is_group = |group: &str| group.len() <= 3 && digits(group) == group.len();
    digits(next) == 3 && number.split(' ').all(is_group) && number.split(' ').count() < MAX_GROUPS
}

/// Whether `c` is of a script that has no spaces between its words.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c,
        // Thai, Lao, Tibetan and Burmese; Khmer.
        '\u{E00}'..='\u{109F}' | '\u{1780}'..='\u{17FF}'
        // Han and kana, with their punctuation and their full-width and half-width forms.
        | '\u{2E80}'..='\u{312F}' | '\u{3190}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}'
        | '\u{FF00}'..='\u{FF9F}' | '\u{20000}'..='\u{3FFFF}'
    )
}
