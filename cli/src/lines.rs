//! Reads a file or standard input whole or one line at a time, however it was saved.
//!
//! LF and CRLF always end a line. CR alone does if the first line ends so. In other text it is a
//! stray character, as parallel corpora have, and a break there would put the sides out of step.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs::{Encoding, UTF_8};

use crate::{paths, terminal};

/// Far more than any paragraph. It bounds the memory that a file without line breaks can take.
const MAX_LINE_BYTES: usize = 4 << 20;

pub(crate) struct Lines {
    reader: BufReader<Box<dyn Read + Send>>,
    name: String,
    /// The length of a regular file.
    size: Option<u64>,
    number: u64,
    offset: u64,
    /// Whether CR ends a line, as it may until the first line's ending is known.
    breaks_at_cr: bool,
    /// Whether the latest line ended at a CR, which an LF may follow.
    after_cr: bool,
    has_warned: bool,
}

/// The error for bytes that are not text in their encoding.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Malformed(String);

pub(crate) struct Line {
    /// Counts from one.
    pub number: u64,
    /// The bytes of the input up to the end of this line.
    pub end: u64,
    /// Without the line ending, and without the file's byte-order mark.
    pub bytes: Vec<u8>,
}

impl Lines {
    /// Reads `path`, or standard input if there is none.
    pub(crate) fn open(path: Option<&Path>) -> Result<Self> {
        let (reader, name, size): (Box<dyn Read + Send>, _, _) = match path {
            None => (Box::new(io::stdin()), "standard input".into(), None),
            Some(path) => {
                ensure!(!paths::is_dir(path), "cannot read {}: it is a directory", path.display());
                let file =
                    File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
                let size =
                    file.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
                (Box::new(file), path.display().to_string(), size)
            }
        };
        Ok(Self {
            reader: BufReader::new(reader),
            name,
            size,
            number: 0,
            offset: 0,
            breaks_at_cr: true,
            after_cr: false,
            has_warned: false,
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn size(&self) -> Option<u64> {
        self.size
    }

    /// The text that has arrived of the input's start. It waits only for the first bytes.
    pub(crate) fn beginning(&mut self) -> Result<String> {
        let bytes = self.reader.fill_buf().with_context(|| format!("cannot read {}", self.name))?;
        Ok(UTF_8.decode(bytes).0.into_owned())
    }

    fn read(&mut self) -> Result<Option<Line>> {
        let mut bytes = self.take_line().with_context(|| format!("cannot read {}", self.name))?;
        self.number += 1;
        ensure!(
            bytes.len() <= MAX_LINE_BYTES,
            "{}, line {}: it is longer than the limit of {} MiB",
            self.name,
            self.number,
            MAX_LINE_BYTES >> 20
        );
        if self.number == 1 && bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(.."\u{feff}".len());
        }
        if bytes.is_empty() {
            return Ok(None);
        }
        bytes.pop_if(|last| *last == b'\n');
        bytes.pop_if(|last| *last == b'\r');
        if !self.has_warned && bytes.trim_ascii().contains(&b'\r') {
            self.has_warned = true;
            terminal::warn(format_args!(
                "{}, line {}: a carriage return inside it does not end the line, since the first \
                 line ends in a line feed",
                self.name, self.number
            ));
        }
        Ok(Some(Line { number: self.number, end: self.offset, bytes }))
    }

    /// The bytes up to a line's ending, or a little past the limit. It waits for nothing beyond a
    /// CR, so that a pipe has its answer at once.
    fn take_line(&mut self) -> io::Result<Vec<u8>> {
        if self.after_cr && self.reader.fill_buf()?.starts_with(b"\n") {
            self.reader.consume(1);
            self.offset += 1;
            self.breaks_at_cr &= self.number > 1;
        }
        let (mut bytes, breaks_at_cr) = (Vec::new(), self.breaks_at_cr);
        let is_ending = |&byte: &u8| byte == b'\n' || breaks_at_cr && byte == b'\r';
        while bytes.len() <= MAX_LINE_BYTES && !bytes.last().is_some_and(is_ending) {
            let arrived = self.reader.fill_buf()?;
            let len = arrived.iter().position(is_ending).map_or(arrived.len(), |at| at + 1);
            if len == 0 {
                break;
            }
            bytes.extend(&arrived[..len]);
            self.reader.consume(len);
        }
        self.offset += bytes.len() as u64;
        self.after_cr = breaks_at_cr && bytes.ends_with(b"\r");
        self.breaks_at_cr &= self.number > 0 || self.after_cr;
        Ok(bytes)
    }
}

/// All of `path`, or of standard input if there is none, which may be up to `limit` MiB.
pub(crate) fn whole(path: Option<&Path>, limit: u64) -> Result<String> {
    read_rest(Lines::open(path)?, limit, UTF_8)
}

/// What no line has been taken from yet. A byte-order mark overrides the `encoding`.
pub(crate) fn read_rest(
    Lines { reader, name, size, .. }: Lines,
    limit: u64,
    encoding: &'static Encoding,
) -> Result<String> {
    let mut bytes = Vec::new();
    let most = limit << 20;
    let is_within = |length: u64| {
        ensure!(length <= most, "cannot read {name}: it is larger than the limit of {limit} MiB");
        Ok(())
    };
    is_within(size.unwrap_or(0))?;
    reader.take(most + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    is_within(bytes.len() as u64)?;
    let (text, used, is_malformed) = encoding.decode(&bytes);
    ensure!(
        !is_malformed,
        Malformed(format!("cannot read {name}: save it as text in {}", used.name()))
    );
    Ok(text.into_owned())
}

impl Iterator for Lines {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Result<Line>> {
        self.read().transpose()
    }
}

impl Line {
    pub(crate) fn text(&self) -> Result<&str> {
        str::from_utf8(&self.bytes).map_err(|error| {
            anyhow!("invalid UTF-8 at byte {}; save the text as UTF-8", error.valid_up_to() + 1)
        })
    }
}
