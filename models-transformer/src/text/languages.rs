//! How each family writes languages, and which of a model's languages a user means.

use isolang::Language;
use latimer_engine_core::{Error, Result};

/// An error lists all of a model's languages if there are no more than this, or else the nearest.
const LISTED: usize = 12;
const NEAREST: usize = 5;

/// Languages that models know under the code of their standard form, and that code.
const STANDARD_FORMS: [(&str, &str); 20] = [
    ("ara", "arb"),
    ("aym", "ayr"),
    ("aze", "azj"),
    ("fas", "pes"),
    ("kur", "kmr"),
    ("lav", "lvs"),
    ("mlg", "plt"),
    ("mon", "khk"),
    ("msa", "zsm"),
    ("nep", "npi"),
    ("nor", "nob"),
    ("ori", "ory"),
    ("orm", "gaz"),
    ("pus", "pbt"),
    ("que", "quy"),
    ("sqi", "als"),
    ("swa", "swh"),
    ("uzb", "uzn"),
    ("yid", "ydd"),
    ("zho", "cmn"),
];

const M2M_100_CODES: &str = "\
    af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha \
    he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my \
    ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz \
    vi wo xh yi yo zh zu";
const WMT21_CODES: &str = "en ha is ja cs ru zh de";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Notation {
    /// `>>deu<<`
    Marian,
    /// `__de__`
    M2m100,
    /// `deu_Latn`
    Nllb,
    /// `de_DE`
    Mbart,
    /// `<2de>`
    Madlad,
}

impl Notation {
    /// The notation that `token` is in, and the code inside it.
    pub(super) fn of(token: &str) -> Option<(Self, &str)> {
        let between = |before, after| token.strip_prefix(before)?.strip_suffix(after);
        let enclosed = (between(">>", "<<").map(|code| (Self::Marian, code)))
            .or_else(|| Some((Self::M2m100, between("__", "__")?)))
            .or_else(|| Some((Self::Madlad, between("<2", ">")?)));
        let (notation, code) = match enclosed {
            Some(found) => found,
            None => match token.as_bytes() {
                [_, _, _, b'_', b'A'..=b'Z', b'a'..=b'z', _, _] => (Self::Nllb, token),
                [_, _, b'_', b'A'..=b'Z', b'A'..=b'Z'] => (Self::Mbart, token),
                _ => return None,
            },
        };
        let (language, _) = split(code);
        let is_code = (2..=3).contains(&language.len())
            && language.bytes().all(|byte| byte.is_ascii_lowercase())
            && code.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        is_code.then_some((notation, code))
    }
}

/// A model's language tokens.
#[derive(Debug)]
pub(super) struct Languages(Vec<String>);

impl Languages {
    pub(super) fn written_in<'a>(
        notation: Notation,
        tokens: impl IntoIterator<Item = &'a String>,
    ) -> Self {
        let fits = |token: &&String| Notation::of(token).is_some_and(|(its, _)| its == notation);
        Self(tokens.into_iter().filter(fits).cloned().collect())
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    /// The token for the `role` ("source" or "target") language, which must be given.
    pub(super) fn token(&self, role: &str, wanted: Option<&str>) -> Result<&str> {
        let Some(wanted) = wanted else {
            let choices = self.choices("en");
            let reason = format!("this model is multilingual and needs a {role} language");
            return Err(Error::Request(format!("{reason}; give one {choices}")));
        };
        let code = code_of(wanted);
        let those = |test: &dyn Fn(&str) -> bool| -> Vec<&str> {
            self.0.iter().map(String::as_str).filter(|token| test(code_of(token))).collect()
        };
        let mut found = those(&|own| own == code);
        if found.is_empty() {
            found = those(&|own| covers(code, own));
        }
        let reason = match found[..] {
            [token] => return Ok(token),
            [] => format!("is not one of this model's; give one {}", self.choices(code)),
            _ => format!("is ambiguous; give one of {}", list(found)),
        };
        Err(Error::Request(format!("the {role} language {wanted:?} {reason}")))
    }

    /// For each, the plainest code that names it and no other, such as `de` or `zh-Hant`.
    pub(super) fn plain_codes(&self) -> Vec<String> {
        let plainest = |token: &String| {
            let (own, names_it) = (code_of(token), |code: &String| {
                self.token("", Some(code)).is_ok_and(|found| found == token)
            });
            let short = two_letters(own);
            let with_variant = format!("{short}-{}", split(own).1);
            [short, with_variant].into_iter().find(names_it).unwrap_or_else(|| own.to_owned())
        };
        self.0.iter().map(plainest).collect()
    }

    fn choices(&self, near: &str) -> String {
        let mut tokens: Vec<&str> = self.0.iter().map(String::as_str).collect();
        if tokens.len() <= LISTED {
            return format!("of {}", list(tokens));
        }
        let near = near.to_lowercase();
        let likeness = |token| strsim::jaro_winkler(&near, &code_of(token).to_lowercase());
        tokens.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        tokens.truncate(NEAREST);
        format!("of its {}, such as {}", self.count(), list(tokens))
    }
}

/// M2M-100's language tokens in the order of their ids, for a tokenizer's `language_codes`.
pub(crate) fn m2m_100_tokens(set: Option<&str>) -> impl Iterator<Item = String> + use<> {
    let codes = if set == Some("wmt21") { WMT21_CODES } else { M2M_100_CODES };
    codes.split(' ').map(|code| format!("__{code}__"))
}

/// Whether `code` names the same language as `own`, and no other script or region than it.
pub(super) fn covers(code: &str, own: &str) -> bool {
    let ((language, variant), (own_language, own_variant)) = (split(code), split(own));
    standard_form(language) == standard_form(own_language)
        && (variant.is_empty() || variant.eq_ignore_ascii_case(own_variant))
}

/// Whether `code` names one language, and not a group as `mul`, `roa` or `fr+es` do.
pub(super) fn is_single(code: &str) -> bool {
    code != "mul" && Language::from_639_3(&standard_form(split(code).0)).is_some()
}

/// The language of `code` in two letters, if it has such a form.
pub(super) fn two_letters(code: &str) -> String {
    let (language, _) = split(code);
    let broad = STANDARD_FORMS.iter().find(|(_, form)| *form == language).map(|(broad, _)| *broad);
    let short = |long| Language::from_639_3(long)?.to_639_1();
    short(language).or_else(|| short(broad?)).unwrap_or(language).to_owned()
}

/// The English name of the language that `code` stands for, or that it is the name of. A script
/// follows in brackets; a region does not.
pub(super) fn english_name(code: &str) -> Option<String> {
    let (language, variant) = split(code);
    let lower = language.to_ascii_lowercase();
    let known = Language::from_639_1(&lower)
        .or_else(|| Language::from_639_3(&lower))
        .or_else(|| Language::from_name(language))?;
    let name = known.to_name();
    Some(if variant.len() == 4 { format!("{name} ({variant})") } else { name.to_owned() })
}

fn code_of(token: &str) -> &str {
    Notation::of(token).map_or(token, |(_, code)| code)
}

fn split(code: &str) -> (&str, &str) {
    code.split_once(['_', '-']).unwrap_or((code, ""))
}

fn standard_form(language: &str) -> String {
    let language = language.to_ascii_lowercase();
    let long = Language::from_639_1(&language).map_or(&*language, |known| known.to_639_3());
    STANDARD_FORMS.iter().find(|(broad, _)| *broad == long).map_or(long, |(_, form)| form).into()
}

fn list(tokens: Vec<&str>) -> String {
    Vec::from_iter(tokens.into_iter().map(code_of)).join(", ")
}
