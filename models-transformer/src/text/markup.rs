//! Recognises the tags of HTML and of subtitle formats inside plain text.

/// The elements that a sentence never runs across.
const BLOCKS: &str = "\
    address article aside blockquote body br caption dd div dl dt figcaption figure footer h1 h2 \
    h3 h4 h5 h6 head header hr html li main nav ol option p pre section table tbody td tfoot th \
    thead title tr ul";

/// The tag that `text` starts with, such as `<i>`, `</font>`, `<a href="…">`, `{\an8}` or a
/// terminal's colour code.
///
/// The search ends where another tag could start, so scanning a text takes linear time.
pub(super) fn tag(text: &str) -> Option<&str> {
    if let Some(rest) = text.strip_prefix("{\\") {
        let end = rest.find(['{', '}']).filter(|&end| rest[end..].starts_with('}'))?;
        return Some(&text[..end + 3]);
    }
    if let Some(rest) = text.strip_prefix("\u{1b}[") {
        let end = rest.find(|c: char| !c.is_ascii_digit() && c != ';')?;
        return rest[end..].starts_with('m').then(|| &text[..end + 3]);
    }
    let rest = text.strip_prefix('<')?;
    let end = rest.find(['<', '>']).filter(|&end| rest[end..].starts_with('>'))?;
    let (name, attributes) = split(&rest[..end]);
    // In `a <b and c> d`, the brackets compare.
    let has_attributes = attributes.starts_with([' ', '\t', '=']) && attributes.contains('=');
    let is_tag = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && (has_attributes || matches!(attributes.trim(), "" | "/"));
    is_tag.then(|| &text[..end + 2])
}

/// The line break or hard space of ASS subtitles that `text` starts with.
pub(super) fn escape(text: &str) -> Option<&str> {
    text.get(..2).filter(|start| matches!(*start, "\\N" | "\\n" | "\\h"))
}

/// Whether `text` starts with a Windows path, whose backslashes are no escapes.
pub(super) fn is_path(text: &str) -> bool {
    let text = text.strip_prefix(['(', '"', '\'']).unwrap_or(text);
    matches!(text.as_bytes(), [_, b':', b'\\', ..] | [b'\\' | b'.', b'\\', ..] | [b'%', ..])
}

/// Whether `tag` starts or ends a block, or breaks a line.
pub(super) fn is_block(tag: &str) -> bool {
    let (name, _) = split(tag.strip_prefix('<').unwrap_or_default());
    BLOCKS.split(' ').any(|block| block.eq_ignore_ascii_case(name))
}

/// The element's name, and what follows it.
fn split(inside: &str) -> (&str, &str) {
    let inside = inside.strip_prefix('/').unwrap_or(inside);
    let end = inside.find(|c: char| !c.is_ascii_alphanumeric() && !":._-".contains(c));
    inside.split_at(end.unwrap_or(inside.len()))
}
