//! Turns HTML into text that can be translated, and that text's translation back into HTML.
//!
//! Whatever is not prose becomes a numbered tag such as `<p n=3>`, which the library carries over
//! as it does any tag. All else in a translation is escaped, so text never turns into markup.

use html_escape::{decode_html_entities, encode_text};

/// The elements whose content is not translated.
const CODE: [&str; 8] = ["code", "kbd", "math", "pre", "samp", "script", "style", "svg"];
/// The attributes that ask for the same, as Mastodon's do.
const UNTRANSLATED: [&str; 4] =
    ["translate=\"no\"", "translate='no'", "translate=no", "notranslate"];
const VOID: [&str; 6] = ["br", "hr", "img", "input", "link", "meta"];

pub(crate) struct Html {
    /// One line.
    pub text: String,
    /// What each numbered tag stands for.
    kept: Vec<String>,
}

impl Html {
    pub(crate) fn parse(mut rest: &str) -> Self {
        let mut html = Self { text: String::new(), kept: Vec::new() };
        while let Some(start) = next_tag(rest) {
            html.add_prose(&rest[..start]);
            let (tag, after) = rest[start..].split_at(tag_length(&rest[start..]));
            let length =
                tag.len() + if hides_content(tag) { content_length(name(tag), after) } else { 0 };
            html.keep(name(tag), rest[start..start + length].into());
            rest = &rest[start + length..];
        }
        html.add_prose(rest);
        html
    }

    /// The text without its numbered tags.
    pub(crate) fn prose(&self) -> String {
        self.text.split(['<', '>']).step_by(2).collect()
    }

    /// `warning` with the page's own tags in place of the numbered ones.
    pub(crate) fn explain(&self, warning: &str) -> String {
        decode_html_entities(&self.restore(warning)).into_owned()
    }

    pub(crate) fn restore(&self, translation: &str) -> String {
        let mut parts = translation.split('<');
        let mut html = encode_text(parts.next().unwrap_or_default()).into_owned();
        for part in parts {
            let numbered = part.split_once('>').and_then(|(tag, after)| {
                Some((self.kept.get(tag.split_once(" n=")?.1.parse::<usize>().ok()?)?, after))
            });
            let (kept, after) = numbered.map_or(("&lt;", part), |(kept, after)| (kept, after));
            html.extend([kept, &encode_text(after)]);
        }
        html
    }

    fn add_prose(&mut self, prose: &str) {
        for c in decode_html_entities(prose).chars() {
            match c {
                '<' => self.keep("", "&lt;".into()),
                '>' => self.keep("", "&gt;".into()),
                '\n' | '\r' => self.text.push(' '),
                _ => self.text.push(c),
            }
        }
    }

    fn keep(&mut self, name: &str, html: String) {
        let name = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { "x" };
        self.text.push_str(&format!("<{name} n={}>", self.kept.len()));
        self.kept.push(html);
    }
}

/// Where the next tag, comment or declaration starts. Any other `<` is text.
fn next_tag(html: &str) -> Option<usize> {
    let opens = |c: char| c.is_ascii_alphabetic() || matches!(c, '/' | '!' | '?');
    html.match_indices('<').map(|(at, _)| at).find(|at| html[at + 1..].starts_with(opens))
}

/// The length of the tag that `html` starts with. One that is never closed takes all the rest.
fn tag_length(html: &str) -> usize {
    if html.starts_with("<!--") {
        return html.find("-->").map_or(html.len(), |at| at + 3);
    }
    let (mut quote, mut previous) = (None, b'<');
    for (at, byte) in html.bytes().enumerate() {
        match (quote, byte) {
            (None, b'>') => return at + 1,
            (None, b'"' | b'\'') if previous == b'=' => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            previous = byte;
        }
    }
    html.len()
}

fn name(tag: &str) -> &str {
    let mut words = tag.trim_start_matches(['<', '/']).split(|c: char| !c.is_ascii_alphanumeric());
    words.next().unwrap_or_default()
}

fn hides_content(tag: &str) -> bool {
    let (own, tag) = (name(tag).to_ascii_lowercase(), tag.to_ascii_lowercase());
    let has_content =
        !(own.is_empty() || tag.starts_with("</") || tag.ends_with("/>") || VOID.contains(&&*own));
    has_content && (CODE.contains(&&*own) || UNTRANSLATED.iter().any(|mark| tag.contains(mark)))
}

/// The length of an `element`'s content and its end tag, which `html` starts with.
fn content_length(element: &str, html: &str) -> usize {
    let mut depth = 1;
    for (at, _) in html.match_indices('<') {
        let rest = &html[at + 1..];
        let (closes, rest) = rest.strip_prefix('/').map_or((false, rest), |rest| (true, rest));
        if !rest.starts_with(['<', '/']) && name(rest).eq_ignore_ascii_case(element) {
            depth += if closes { -1 } else { 1 };
            if depth == 0 {
                return at + tag_length(&html[at..]);
            }
        }
    }
    html.len()
}
