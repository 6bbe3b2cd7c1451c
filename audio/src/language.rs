//! Compares the ways in which tracks, models and people name a language.

use std::collections::HashMap;
use std::sync::LazyLock;

use isolang::Language;

/// Codes and names, and the ISO 639-3 code that each is compared as.
const ALIASES: [(&str, &str); 49] = [
    // The bibliographic codes of ISO 639-2, which Matroska uses.
    ("alb", "sqi"),
    ("arm", "hye"),
    ("baq", "eus"),
    ("bur", "mya"),
    ("chi", "zho"),
    ("cze", "ces"),
    ("dut", "nld"),
    ("fre", "fra"),
    ("geo", "kat"),
    ("ger", "deu"),
    ("gre", "ell"),
    ("ice", "isl"),
    ("mac", "mkd"),
    ("mao", "mri"),
    ("may", "msa"),
    ("per", "fas"),
    ("rum", "ron"),
    ("slo", "slk"),
    ("tib", "bod"),
    ("wel", "cym"),
    // Withdrawn codes. Whisper has `jw`.
    ("in", "ind"),
    ("iw", "heb"),
    ("ji", "yid"),
    ("jw", "jav"),
    ("mo", "ron"),
    ("mol", "ron"),
    ("scc", "srp"),
    ("scr", "hrv"),
    // Names that ISO lacks, or has only for a language without a code of two letters.
    ("bokmål", "nob"),
    ("cantonese", "yue"),
    ("castilian", "spa"),
    ("filipino", "fil"),
    ("flemish", "nld"),
    ("greek", "ell"),
    ("haitian creole", "hat"),
    ("hawaiian", "haw"),
    ("letzeburgesch", "ltz"),
    ("mandarin", "cmn"),
    ("mandarin chinese", "cmn"),
    ("moldavian", "ron"),
    ("moldovan", "ron"),
    ("myanmar", "mya"),
    ("pashto", "pus"),
    ("punjabi", "pan"),
    ("sinhalese", "sin"),
    ("valencian", "cat"),
    ("普通话", "cmn"),
    ("bahasa indonesia", "ind"),
    ("bahasa melayu", "msa"),
];

/// Languages that tracks and models may name by their macrolanguage.
const MACROLANGUAGES: [(&str, &str); 4] =
    [("cmn", "zho"), ("fil", "tgl"), ("nno", "nor"), ("nob", "nor")];

/// The languages that have a code of two letters, by their names in English and in themselves.
static NAMES: LazyLock<HashMap<String, Language>> = LazyLock::new(|| {
    let major = Language::match_names(|_| true).filter(|language| language.to_639_1().is_some());
    let names = major.flat_map(|language| {
        let lists = [Some(language.to_name()), language.to_autonym()].into_iter().flatten();
        // A left-to-right mark comes before an autonym's transliteration.
        let names = lists.flat_map(|list| list.split([',', '\u{200e}']));
        names.map(move |name| (name.trim().to_lowercase(), language))
    });
    names.collect()
});

/// One code for all of `de`, `de-AT`, `deu`, `ger`, `German` and `Deutsch`. There is none for
/// `und`, or for what is neither a code nor a name.
pub fn language_code(tag: &str) -> Option<String> {
    let code = exact_code(tag)?;
    Some(look_up(&MACROLANGUAGES, &code).to_owned())
}

/// The one of a model's `codes` that `name` stands for.
///
/// A name is a code of two or three letters, a tag such as `en-US` or `pt_BR.UTF-8`, or the
/// language's name in English or in itself. Case does not matter.
pub fn find_language<'a>(name: &str, codes: &[&'a str]) -> Option<&'a str> {
    let spelling = |name: &str| Some(name.trim().to_lowercase());
    [spelling, exact_code, language_code].into_iter().find_map(|reading| {
        let wanted = reading(name)?;
        codes.iter().copied().find(|code| reading(code).as_ref() == Some(&wanted))
    })
}

/// The ISO 639-3 code, which may be that of one of [`MACROLANGUAGES`].
fn exact_code(tag: &str) -> Option<String> {
    let tag = tag.trim().to_lowercase();
    // In `zh-yue`, the second part is the language.
    let tag = tag.strip_prefix("zh-").filter(|rest| rest.starts_with("yue")).unwrap_or(&tag);
    let primary = tag.split(['-', '_', '.', '(']).next()?.trim();
    let known = match primary.len() {
        ..=2 => Language::from_639_1(primary),
        3 => None,
        _ => NAMES.get(primary).copied(),
    };
    let code = known.map_or_else(|| look_up(&ALIASES, primary), |language| language.to_639_3());
    let is_code = code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_lowercase());
    (is_code && code != "und").then(|| code.to_owned())
}

/// What `table` has for `name`, or else `name`.
fn look_up<'a>(table: &[(&str, &'a str)], name: &'a str) -> &'a str {
    table.iter().find(|(from, _)| *from == name).map_or(name, |&(_, to)| to)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_language_is_found_by_its_codes_its_tags_and_its_names() {
        let spellings = [
            ("de", "de,DE, de ,deu,ger,de-AT,de_DE.UTF-8,German,german,Deutsch"),
            ("en", "en-US,en_GB,english,English (US)"),
            ("fr", "français,Français,fra"),
            ("el", "Greek,modern greek,Ελληνικά"),
            ("jw", "jw,jv,jv-ID,Javanese"),
            ("no", "nb-NO,Norwegian,norsk"),
            ("nn", "nynorsk,Norwegian Nynorsk"),
            ("yue", "Cantonese,zh-yue,yue-HK"),
            ("zh", "zh-Hant-TW,Mandarin,中文"),
        ];
        let codes = spellings.map(|(code, _)| code);
        for (code, names) in spellings {
            for name in names.split(',') {
                assert_eq!(find_language(name, &codes), Some(code), "{name}");
            }
        }
        for name in ["", "-", "klingon", "Spanish", "germ"] {
            assert_eq!(find_language(name, &codes), None, "{name}");
        }
    }

    #[test]
    fn a_model_s_own_code_comes_before_an_alias() {
        assert_eq!(find_language("nb-NO", &["no", "nb"]), Some("nb"));
    }
}
