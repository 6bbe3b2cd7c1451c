//! Names from outside, checked so that they can be joined to a path or an address.

use std::fmt;

use crate::ErrorKind;

/// Part of a path that cannot climb out of a folder on any system, and needs no escaping in a URL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name(String);

impl Name {
    pub(crate) fn new(text: &str) -> Option<Self> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        let is_valid = (1..=128).contains(&text.len())
            && text.bytes().all(is_plain)
            && !text.starts_with('.')
            && !text.ends_with('.');
        is_valid.then(|| Self(text.to_owned()))
    }

    /// A file's name, perhaps after that of its folder and a slash.
    pub(crate) fn within_folder(text: &str) -> Option<Self> {
        text.splitn(2, '/').all(|part| Self::new(part).is_some()).then(|| Self(text.to_owned()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// `owner/name`, or a bare name as the oldest repositories have.
#[derive(Clone, Copy)]
pub(crate) struct RepoId<'a>(&'a str);

impl<'a> RepoId<'a> {
    pub(crate) fn new(text: &'a str) -> Result<Self, ErrorKind> {
        // Two hyphens stand for the slash in the cache, so the hub allows them in no id.
        let is_valid =
            text.splitn(2, '/').all(|part| Name::new(part).is_some()) && !text.contains("--");
        is_valid.then_some(Self(text)).ok_or(ErrorKind::InvalidId)
    }

    pub(crate) fn folder_name(self) -> String {
        format!("models--{}", self.0.replace('/', "--"))
    }
}

impl fmt::Display for RepoId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}
