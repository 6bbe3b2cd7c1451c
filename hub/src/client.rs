//! The three questions put to the hub: what a repository holds, what a file is, and its bytes.

use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use ureq::http::{Method, StatusCode};

use crate::listing::Listing;
use crate::names::{Name, RepoId};
use crate::retry::{Pace, Retries};
use crate::settings::Settings;
use crate::transport::{Response, Transport, header};
use crate::{ErrorKind, digest};

pub(crate) struct Client<'a> {
    settings: &'a Settings,
    repo: RepoId<'a>,
    transport: Transport<'a>,
}

/// A commit and its files.
pub(crate) struct Revision {
    pub(crate) commit: Name,
    pub(crate) listing: Listing,
}

pub(crate) struct RemoteFile {
    pub(crate) name: Name,
    /// A hash of the content, which names it in the cache.
    pub(crate) etag: Name,
    pub(crate) size: u64,
    url: String,
}

impl RemoteFile {
    /// Whether the file at `path` has this one's size and hash.
    pub(crate) fn is_at(&self, path: &Path) -> Result<bool, ErrorKind> {
        let matches = || digest::matches(path, self.size, &self.etag);
        Ok(path.is_file() && matches().map_err(ErrorKind::cache(path))?)
    }
}

impl<'a> Client<'a> {
    pub(crate) fn new(settings: &'a Settings, repo: RepoId<'a>) -> Result<Self, ErrorKind> {
        Ok(Self { settings, repo, transport: Transport::new(settings)? })
    }

    pub(crate) fn retries(&self) -> Retries<'a> {
        Retries::new(self.settings, Pace::Patient)
    }

    pub(crate) fn revision(&self, revision: &Name, pace: Pace) -> Result<Revision, ErrorKind> {
        #[derive(Deserialize)]
        struct Answer {
            sha: String,
            siblings: Vec<Sibling>,
        }
        #[derive(Deserialize)]
        struct Sibling {
            rfilename: String,
        }

        let revision = revision.as_str().replace('/', "%2F");
        let url =
            format!("{}/api/models/{}/revision/{revision}", self.settings.endpoint, self.repo);
        let bytes = Retries::new(self.settings, pace).run(|| {
            let mut response = self.transport.send(Method::GET, &url, &[], pace, |_| false)?;
            let bytes = response.body_mut().read_to_vec();
            bytes.map_err(|error| self.transport.unreachable(error, pace))
        })?;
        let unreadable = || ErrorKind::BadAnswer("something other than a list of files".to_owned());
        let answer: Answer = serde_json::from_slice(&bytes).map_err(|_| unreadable())?;
        Ok(Revision {
            commit: Name::new(&answer.sha).ok_or_else(unreadable)?,
            listing: Listing::new(answer.siblings.into_iter().map(|file| file.rfilename)),
        })
    }

    pub(crate) fn describe(&self, commit: &Name, name: &Name) -> Result<RemoteFile, ErrorKind> {
        let url = format!("{}/{}/resolve/{commit}/{name}", self.settings.endpoint, self.repo);
        // A large file is described by the redirect to its storage, which has other tags.
        let describes = |response: &Response| header(response, "x-linked-size").is_some();
        let ask = || self.transport.send(Method::HEAD, &url, &[], Pace::Patient, describes);
        let response = self.retries().run(ask)?;
        let linked_or = |linked, plain| header(&response, linked).or(header(&response, plain));
        let etag = linked_or("x-linked-etag", "etag")
            .and_then(|etag| Name::new(etag.trim_start_matches("W/").trim_matches('"')));
        let size = linked_or("x-linked-size", "content-length").and_then(|size| size.parse().ok());
        let (etag, size) = etag
            .zip(size)
            .ok_or_else(|| ErrorKind::BadAnswer(format!("no valid size and ETag for {name}")))?;
        Ok(RemoteFile { name: name.clone(), etag, size, url })
    }

    /// Asks for the bytes from `offset` on. Returns where they do start: there, or at zero.
    /// The caller retries, since it knows how far the transfer has come.
    pub(crate) fn read_from(
        &self,
        file: &RemoteFile,
        offset: u64,
    ) -> Result<(u64, impl Read + use<>), ErrorKind> {
        let range = format!("bytes={offset}-");
        let headers = if offset > 0 { &[("range", &*range)][..] } else { &[] };
        let response =
            self.transport.send(Method::GET, &file.url, headers, Pace::Patient, |_| false)?;
        let start = match (response.status(), header(&response, "content-range")) {
            (StatusCode::OK, _) => 0,
            (_, Some(range)) if range.starts_with(&format!("bytes {offset}-")) => offset,
            _ => return Err(ErrorKind::BadAnswer(format!("the wrong part of {}", file.name))),
        };
        Ok((start, response.into_body().into_reader()))
    }
}
