//! Notices a cached file that was cut short, without hashing it.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::de::IgnoredAny;

/// How much of the end of a text is read.
const TAIL_LEN: u64 = 256;

/// Whether the file at `path` has lost the end of its `size` bytes. JSON that is shorter and still
/// valid has been edited, and is left to its owner.
pub(crate) fn is_cut(path: &Path, size: u64) -> bool {
    let is_edited = || {
        path.extension().is_some_and(|extension| extension == "json")
            && fs::read(path).is_ok_and(|text| serde_json::from_slice::<IgnoredAny>(&text).is_ok())
    };
    fs::metadata(path).is_ok_and(|file| file.len() < size) && !is_edited()
}

/// Whether a file of unknown size ends as a whole one of its format does not. This may be wrong
/// either way, so it is only a reason to ask the hub.
///
/// Tokenizers need this, since they may be read long after their model is loaded. Weights that are
/// cut short fail to import, and come back as the suspect of a fetch.
pub(crate) fn seems_cut(path: &Path) -> bool {
    let ends_well = match path.extension().and_then(|extension| extension.to_str()) {
        Some("json") => tail(path).map(|tail| ends_json(tail.trim_ascii_end())),
        Some("txt") => tail(path).map(|tail| tail.ends_with(b"\n")),
        Some("model" | "spm") => fs::read(path).map(|bytes| is_whole_sentencepiece(&bytes)),
        _ => fs::metadata(path).map(|file| file.len() > 0),
    };
    !ends_well.unwrap_or(false)
}

fn tail(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut tail) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_LEN)))?;
    file.read_to_end(&mut tail).map(|_| tail)
}

/// In JSON of several lines, the last bracket has a line to itself and is not indented.
fn ends_json(tail: &[u8]) -> bool {
    let [before @ .., b'}' | b']'] = tail else { return false };
    before.ends_with(b"\n") || !before.contains(&b'\n')
}

/// The file is a run of fields, each a tag, a length and that many bytes. The normaliser's comes
/// after the pieces.
fn is_whole_sentencepiece(mut bytes: &[u8]) -> bool {
    const NORMALISER: u8 = 3 << 3 | 2;
    let mut has_normaliser = false;
    while let Some((&tag, rest)) = bytes.split_first() {
        let Some(after) = skip_field(rest) else { return false };
        has_normaliser |= tag == NORMALISER;
        bytes = after;
    }
    has_normaliser
}

/// What follows a length, in seven bits to the byte, and that many bytes.
fn skip_field(bytes: &[u8]) -> Option<&[u8]> {
    let (digits, rest) = bytes.split_at(1 + bytes.iter().take(4).position(|&byte| byte < 0x80)?);
    rest.get(digits.iter().rfold(0, |len, &digit| len << 7 | usize::from(digit & 0x7F))..)
}
