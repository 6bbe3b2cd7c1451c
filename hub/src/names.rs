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

    /// Names with slashes between them, as in `1_Pooling/config.json` and `refs/pr/1`.
    pub(crate) fn path(text: &str) -> Option<Self> {
        text.split('/').all(|part| Self::new(part).is_some()).then(|| Self(text.to_owned()))
    }

    /// Whether it is a SHA-1 or a SHA-256 in full, as commits and the hub's ETags are.
    pub(crate) fn is_hash(&self) -> bool {
        matches!(self.0.len(), 40 | 64)
            && self.0.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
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
    fn new(text: &'a str) -> Result<Self, ErrorKind> {
        // Two hyphens stand for the slash in the cache, so the hub allows them in no id.
        let is_valid =
            text.splitn(2, '/').all(|part| Name::new(part).is_some()) && !text.contains("--");
        is_valid.then_some(Self(text)).ok_or(ErrorKind::InvalidId)
    }

    pub(crate) fn owner(self) -> Option<&'a str> {
        self.0.split_once('/').map(|(owner, _)| owner)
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

/// `REPO` or `REPO@REVISION`.
pub(crate) struct ModelId<'a> {
    pub(crate) repo: RepoId<'a>,
    /// A branch, a tag or a commit.
    pub(crate) revision: Name,
}

impl<'a> ModelId<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, ErrorKind> {
        let (repo, revision) = text.split_once('@').unwrap_or((text, "main"));
        let revision = Name::path(revision).ok_or(ErrorKind::InvalidId)?;
        Ok(Self { repo: RepoId::new(repo)?, revision })
    }
}
