//! The punctuation around the end of a sentence, in many scripts.

/// Ends a sentence in a script that puts no space after it.
pub(super) fn is_wide_stop(c: char) -> bool {
    matches!(c, '。' | '！' | '？' | '｡')
}

/// Ends a sentence and has no other use: Indic, Arabic, Armenian, Ethiopic, Burmese and Khmer.
pub(super) fn is_sure_stop(c: char) -> bool {
    is_wide_stop(c) || matches!(c, '।' | '॥' | '؟' | '۔' | '։' | '።' | '፧' | '။' | '។')
}

pub(super) fn is_stop(c: char) -> bool {
    is_sure_stop(c) || matches!(c, '.' | '!' | '?' | '…' | '‼' | '⁇' | '⁈' | '⁉' | '．')
}

/// A comma, a colon or a semicolon.
pub(super) fn is_pause(c: char) -> bool {
    matches!(c, ',' | ';' | ':' | '，' | '、' | '；' | '：' | '،' | '؛' | '།')
}

/// Which of these open and which close depends on the language.
pub(super) fn is_quote(c: char) -> bool {
    matches!(c, '"' | '\'' | '‘'..='‟' | '«' | '»' | '‹' | '›')
}

pub(super) fn opens_bracket(c: char) -> bool {
    matches!(c, '(' | '[' | '（' | '【' | '「' | '『' | '《')
}

pub(super) fn closes_bracket(c: char) -> bool {
    matches!(c, ')' | ']' | '）' | '】' | '」' | '』' | '》')
}

/// May come between a space and a sentence's first word.
pub(super) fn may_open(c: char) -> bool {
    is_quote(c)
        || opens_bracket(c)
        || matches!(c, '¿' | '¡' | '-' | '–' | '—' | '•' | '$' | '€' | '£')
}

/// Of a script that puts no spaces between words: those below, Thai, Lao, Tibetan, Burmese or Khmer.
pub(in crate::text) fn lacks_spaces(c: char) -> bool {
    is_unspaced(c) || matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

/// Chinese or Japanese, which have no spaces. Korean has them.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(
        c,
        '\u{3000}'..='\u{30ff}'
            | '\u{3400}'..='\u{9fff}'
            | '\u{f900}'..='\u{faff}'
            | '\u{ff00}'..='\u{ff9f}'
            | '\u{20000}'..='\u{3ffff}'
    )
}
