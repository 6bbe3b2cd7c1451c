//! Separates what is said in a cue from its tags and labels, and puts those back around a translation.

use unicode_width::UnicodeWidthStr;

use super::file::Block;
use super::{append, spreading};
use crate::Format;
use crate::format::{WORD_JOINER, escape, one_line};

const TAGS: [&str; 13] =
    ["b", "c", "em", "font", "i", "lang", "rt", "ruby", "s", "span", "strong", "u", "v"];
/// What some editors write for a line break.
const BREAKS: [&str; 5] = ["\\N", "<br>", "<br/>", "<br />", "<BR>"];
const DASHES: [char; 3] = ['-', '–', '—'];
const NOTES: [char; 3] = ['♪', '♫', '#'];
/// The most characters in a label such as `[Ada]` or `NARRATOR:`.
const MAX_LABEL: usize = 102;

/// One speaker's lines of a cue.
#[derive(Clone, Debug, Default)]
pub(super) struct Part {
    /// What is to be translated, on one line.
    pub text: String,
    /// Its label or voice tag, if it has one.
    pub voice: String,
    /// Whether it cannot continue a sentence, and whether none can continue it.
    pub starts_turn: bool,
    pub stands_alone: bool,
    /// As they are written: the tags, dashes, labels and brackets around the text.
    prefix: String,
    suffix: String,
    /// The columns that those take.
    indent: usize,
    /// The tags inside the text, each with its place in bytes.
    tags: Vec<(usize, String)>,
    /// The lines as they were.
    source: Vec<String>,
}

/// A line that starts with a dash, a voice tag, a label or a bracket starts a part.
pub(super) fn of_cue(lines: &[String], format: Format) -> Vec<Part> {
    let mut groups = Vec::<Vec<String>>::new();
    let text = BREAKS.iter().fold(lines.join("\n"), |text, mark| text.replace(mark, "\n"));
    let lines =
        Vec::from_iter(text.lines().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned));
    let is_dialogue = lines.iter().filter(|line| plain(line, format).starts_with('-')).count() > 1;
    let mut is_closed = true;
    for line in &lines {
        let alone = Part::new(vec![line.clone()], format, is_dialogue);
        match groups.last_mut() {
            Some(last) if !is_closed && !alone.starts_turn && alone.voice.is_empty() => {
                last.push(line.clone())
            }
            _ => groups.push(vec![line.clone()]),
        }
        is_closed = alone.stands_alone;
    }
    groups.into_iter().map(|lines| Part::new(lines, format, is_dialogue)).collect()
}

/// Automatic captions that time each word roll: a cue repeats the last line of the one before. This
/// leaves each line only where it is new.
pub(super) fn unroll(blocks: &mut Vec<Block>) {
    let is_timed = |line: &String| line.contains("><c>");
    if !blocks.iter_mut().filter_map(Block::as_cue).any(|cue| cue.lines.iter().any(is_timed)) {
        return;
    }
    let mut last = String::new();
    blocks.retain_mut(|block| {
        let Some(cue) = block.as_cue() else { return true };
        cue.lines.retain(|line| {
            let text = plain(line, Format::Vtt);
            std::mem::replace(&mut last, text.clone()) != text || is_timed(line)
        });
        !cue.lines.is_empty()
    });
}

fn plain(line: &str, format: Format) -> String {
    untagged(&[line.into()], format).0
}

impl Part {
    /// Outside dialogue, a hyphen before a number is its sign.
    fn new(source: Vec<String>, format: Format, is_dialogue: bool) -> Self {
        let (plain, mut tags) = untagged(&source, format);
        let is_lead = |c: char| c == ' ' || c == '>' || DASHES.contains(&c) || NOTES.contains(&c);
        let is_minus = !is_dialogue
            && plain.strip_prefix('-').is_some_and(|it| it.starts_with(char::is_numeric));
        let lead = if is_minus { 0 } else { plain.len() - plain.trim_start_matches(is_lead).len() };
        let label = label(&plain[lead..]);
        let said = plain[lead + label.len()..].trim_start_matches(is_lead);
        let mut start = if is_minus { 0 } else { plain.len() - said.len() };
        let mut end = start + plain[start..].trim_end_matches([' ', '♪', '♫']).len();
        let is_enclosed = |(open, close): (char, char)| {
            let inner = plain[start..end].strip_prefix(open).and_then(|it| it.strip_suffix(close));
            inner.is_some_and(|inner| !inner.contains(close))
        };
        let is_sound = [('[', ']'), ('(', ')')].into_iter().any(is_enclosed);
        if is_sound {
            (start, end) = (start + 1, end - 1);
        }

        let voice_tag =
            tags.iter().map(|(_, tag)| &**tag).find(|tag| name(tag) == "v" && !is_closing(tag));
        let voice = voice_tag.unwrap_or(label).to_owned();
        let mut inner = tags.split_off(tags.partition_point(|&(at, _)| at <= start));
        let last = inner.split_off(inner.partition_point(|&(at, _)| at < end));
        let shifted = |tags: Vec<(usize, String)>, by| {
            Vec::from_iter(tags.into_iter().map(|(at, tag)| (at - by, tag)))
        };
        Self {
            text: plain[start..end].into(),
            voice,
            starts_turn: is_sound || lead > 0,
            stands_alone: is_sound || plain[end..].contains(NOTES),
            prefix: tagged(&plain[..start], &tags, format),
            suffix: tagged(&plain[end..], &shifted(last, end), format),
            indent: plain[..start].width(),
            tags: shifted(inner, start),
            source,
        }
    }

    /// The lines that say `text` in its place. There are none if that is empty.
    pub(super) fn lines(&self, text: &str, format: Format) -> Vec<String> {
        if !self.text.contains(char::is_alphanumeric) {
            return self.source.clone();
        }
        if text.is_empty() {
            return Vec::new();
        }
        let mut marks = self.moved_tags(text);
        for at in spreading::line_breaks(text, self.indent) {
            // A line's break comes after the tags that close there.
            let earlier = marks
                .iter()
                .rposition(|(place, tag)| *place < at || *place == at && is_closing(tag));
            marks.insert(earlier.map_or(0, |index| index + 1), (at, "\n".into()));
        }
        let all = [&*self.prefix, &tagged(text, &marks, format), &self.suffix].concat();
        all.lines().map(|line| line.trim().to_owned()).collect()
    }

    /// All its tags, for the cue's other lines if it has none of its own left.
    pub(super) fn tags_alone(&self, format: Format) -> String {
        untagged(&self.source, format).1.into_iter().map(|(_, tag)| tag).collect()
    }

    /// Tags go around the same words if `text` still has them, and otherwise as far into it as they were.
    fn moved_tags(&self, text: &str) -> Vec<(usize, String)> {
        let (words, mut moved) = (spreading::words(text), Vec::<(usize, String)>::new());
        let ends = Vec::from_iter(words.iter().scan(0, |end, word| {
            *end += word.len();
            Some(*end)
        }));
        let (mut reached, mut known) = (0, None);
        for (index, (at, tag)) in self.tags.iter().enumerate() {
            let until = self.tags.get(index + 1).map_or(self.text.len(), |(at, _)| *at);
            let (enclosed, share) =
                (self.text[*at..until].trim(), at * text.len() / self.text.len());
            let same =
                text[reached..].find(enclosed).filter(|_| !is_closing(tag) && enclosed.len() > 2);
            let nearest = |places: &mut dyn Iterator<Item = usize>| {
                places.min_by_key(|it| it.abs_diff(share))
            };
            let place = match (known.take(), same) {
                (Some(end), _) => Some(end),
                (None, Some(offset)) => {
                    known = Some(reached + offset + enclosed.len());
                    Some(reached + offset)
                }
                _ if index > 0 && self.tags[index - 1].0 == *at => Some(reached),
                _ if is_closing(tag) => {
                    nearest(&mut ends.iter().copied().filter(|&end| end > reached))
                }
                _ => {
                    let starts =
                        words.iter().zip(&ends).map(|(word, end)| end - word.trim_start().len());
                    nearest(&mut starts.filter(|&start| start >= reached))
                }
            };
            reached = place.unwrap_or(text.len());
            let is_empty = |(at, last): &mut (usize, String)| {
                *at == reached && is_closing(tag) && !is_closing(last) && name(last) == name(tag)
            };
            if moved.pop_if(is_empty).is_none() {
                moved.push((reached, tag.clone()));
            }
        }
        moved
    }
}

/// The text of `lines`, and each tag with its place in that.
fn untagged(lines: &[String], format: Format) -> (String, Vec<(usize, String)>) {
    let (mut plain, mut tags) = (String::new(), Vec::<(usize, String)>::new());
    for line in lines {
        let (mut text, mut own, line) = (String::new(), Vec::new(), one_line(line));
        let mut rest = &*line;
        while !rest.is_empty() {
            let next = rest.char_indices().find_map(|(at, _)| Some((at, tag(&rest[at..])?)));
            let (at, tag) = next.unwrap_or((rest.len(), ""));
            text += &match format {
                Format::Vtt => one_line(&html_escape::decode_html_entities(&rest[..at])),
                _ => rest[..at].replace(WORD_JOINER, ""),
            };
            own.extend((!tag.is_empty()).then(|| (text.len(), tag.to_owned())));
            rest = &rest[at + tag.len()..];
        }
        append(&mut plain, &text);
        let (origin, mut own) = (plain.len() - text.len(), own.into_iter().peekable());
        // A style that each line opens and closes is one span.
        while let (Some((end, closing)), Some((0, opening))) = (tags.last(), own.peek())
            && end + 1 >= origin
            && closing.strip_prefix("</") == opening.strip_prefix('<')
            && is_closing(closing)
        {
            (_, _) = (tags.pop(), own.next());
        }
        tags.extend(own.map(|(at, tag)| (origin + at, tag)));
    }
    (plain, tags)
}

fn tagged(text: &str, tags: &[(usize, String)], format: Format) -> String {
    let (mut written, mut reached) = (String::new(), 0);
    for (at, tag) in tags {
        written.extend([&escape(&text[reached..*at], format), &**tag]);
        reached = *at;
    }
    written + &escape(&text[reached..], format)
}

/// The one that `text` starts with: HTML's, one of WebVTT's times, or an override such as `{\an8}`.
fn tag(text: &str) -> Option<&str> {
    if text.starts_with("{\\") {
        return Some(&text[..=text.find('}')?]);
    }
    let tag = &text[..=text.strip_prefix('<')?.find(['<', '>'])? + 1];
    let is_time = tag.contains(':')
        && tag[1..tag.len() - 1].chars().all(|c| c.is_ascii_digit() || ":.".contains(c));
    let is_known = is_time || TAGS.iter().any(|known| name(tag).eq_ignore_ascii_case(known));
    (is_known && tag.ends_with('>')).then_some(tag)
}

fn name(tag: &str) -> &str {
    tag.trim_start_matches(['<', '/']).split([' ', '.', '>']).next().unwrap_or_default()
}

fn is_closing(tag: &str) -> bool {
    tag.starts_with("</")
}

/// The speaker's name that `text` starts with, as `[Ada]` or `NARRATOR:`, if anything follows it.
fn label(text: &str) -> &str {
    let end = match text.starts_with('[') {
        true => text
            .find(']')
            .filter(|&end| !text[1..end].split(' ').any(|it| it.starts_with(char::is_lowercase))),
        false => text.find(": ").filter(|&end| {
            let name = &text[..end];
            name.starts_with(char::is_uppercase)
                && !name.contains(char::is_lowercase)
                && end > 1
                && name.split(' ').count() <= 3
        }),
    };
    let label = end.map_or("", |end| &text[..=end]);
    let is_one =
        label.chars().count() <= MAX_LABEL && text[label.len()..].contains(char::is_alphanumeric);
    if is_one { label } else { "" }
}
