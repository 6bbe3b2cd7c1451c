//! Why a model could not be fetched.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A model that could not be fetched. It displays as one line, which names the model.
#[derive(Debug, thiserror::Error)]
#[error("cannot fetch {}: {kind}", repo_id.escape_debug())]
#[non_exhaustive]
pub struct Error {
    /// The id that was asked for.
    pub repo_id: String,
    /// What went wrong.
    pub kind: ErrorKind,
}

/// What went wrong in fetching a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The id cannot name a repository.
    #[error("that is not a hub id; write it like openai/whisper-base, or that and @REVISION")]
    InvalidId,
    /// No variable says where the cache is, and the user has no home directory.
    #[error("there is no home directory to keep models in; set HF_HOME")]
    NoCache,
    /// Downloads are turned off, and this cache lacks all or part of the model.
    #[error(
        "{} has no complete copy, and HF_HUB_OFFLINE is set or only local files were asked for",
        .0.display()
    )]
    Offline(PathBuf),
    /// This cache does not have the model that was to be removed.
    #[error("it is not in {}", .0.display())]
    NotStored(PathBuf),
    /// One revision was to be removed.
    #[error(
        "revisions share their files, so only a whole model can be removed; leave out the revision"
    )]
    OneRevision,
    /// The model that was to be removed is being downloaded.
    #[error("another program is downloading it; wait for that, or stop it")]
    Downloading,
    /// The cached copy has the described fault, and could not be mended for this cause.
    #[error("{0}: {1}")]
    Partial(String, Box<ErrorKind>),
    /// The hub wants a valid token. It also answers so for a repository that does not exist.
    #[error("it does not exist or needs a valid token (HTTP 401); check the id, or set HF_TOKEN")]
    Unauthorized,
    /// The hub knows the repository and withholds it.
    #[error(
        "access was refused (HTTP 403); check the id, with its owner; if it is gated, accept its \
         terms on its hub page, and set HF_TOKEN to a token that may read it"
    )]
    Forbidden,
    /// The hub has no such repository or revision.
    #[error("the hub does not have it (HTTP 404); check the id and any revision")]
    NotFound,
    /// The hub answered with another failure.
    #[error(
        "the hub answered with HTTP {status}; try again {}",
        retry_after.map_or("later".to_owned(), |pause| format!("in {} s", pause.as_secs()))
    )]
    Status {
        /// The HTTP status.
        status: u16,
        /// How long the hub asked to be left alone.
        retry_after: Option<Duration>,
    },
    /// No answer came.
    #[error(
        "{endpoint} cannot be reached ({reason}); check the network, any proxy and HF_ENDPOINT"
    )]
    Unreachable {
        /// The hub's address.
        endpoint: String,
        /// The fault of the connection.
        reason: String,
        /// Whether it was worth trying again.
        is_transient: bool,
    },
    /// The answer, as described, was not one that the hub gives.
    #[error("the hub sent {0}; check HF_ENDPOINT and any proxy")]
    BadAnswer(String),
    /// A file did not arrive whole.
    #[error("the download of {file} failed ({reason}); run again to continue it")]
    Interrupted {
        /// The file's name in the repository.
        file: String,
        /// How the transfer ended.
        reason: String,
    },
    /// The named file arrived several times, and never with the hub's hash.
    #[error("each download of {0} differed from the hub's hash; check HF_ENDPOINT and any proxy")]
    Damaged(String),
    /// The repository lacks the described part of a model.
    #[error("it has no {0}; choose a repository that does")]
    Lacks(String),
    /// The certificates that `SSL_CERT_FILE` names cannot be used.
    #[error("{} holds no readable certificate; correct or unset SSL_CERT_FILE", .0.display())]
    Certificates(PathBuf),
    /// The cache cannot be read or written.
    #[error("{}: {cause}; check the space and permissions there, or set HF_HOME", path.display())]
    Cache {
        /// The file or folder at fault.
        path: PathBuf,
        /// The operating system's reason.
        cause: io::Error,
    },
}

impl ErrorKind {
    pub(crate) fn of(self, repo_id: &str) -> Error {
        Error { repo_id: repo_id.to_owned(), kind: self }
    }

    /// For `map_err` on an operation at `path`.
    pub(crate) fn cache(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Cache { path: path.to_owned(), cause }
    }
}
