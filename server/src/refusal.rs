//! Why a request gets no result, in terms that each protocol puts in its own shape.

use std::fmt::Display;
use std::io;

use latimer::ErrorKind;
use tokio::task::JoinError;

#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Invalid,
    Unauthorised,
    Forbidden,
    NotFound,
    WrongMethod,
    Stalled,
    TooLarge,
    Busy,
    Internal,
    Unavailable,
}

impl Cause {
    pub(crate) fn because(self, message: impl Display) -> Refusal {
        Refusal { cause: self, message: message.to_string() }
    }

    /// Its HTTP status, and a word for programs.
    pub(crate) fn codes(self) -> (u16, &'static str) {
        match self {
            Self::Invalid => (400, "invalid_request"),
            Self::Unauthorised => (401, "invalid_api_key"),
            Self::Forbidden => (403, "forbidden"),
            Self::NotFound => (404, "not_found"),
            Self::WrongMethod => (405, "method_not_allowed"),
            Self::Stalled => (408, "timeout"),
            Self::TooLarge => (413, "too_large"),
            Self::Busy => (429, "rate_limit_exceeded"),
            Self::Internal => (500, "server_error"),
            Self::Unavailable => (503, "unavailable"),
        }
    }
}

impl Refusal {
    /// Tells the operator why a request to `route` got no result.
    pub(crate) fn log(&self, route: &str) {
        let (Self { cause, message }, status) = (self, self.cause.codes().0);
        match cause {
            Cause::Internal | Cause::Unavailable => {
                tracing::warn!("{route} failed with {status}: {message}")
            }
            _ => tracing::info!(target: latimer::NOTES, "{route} refused with {status}: {message}"),
        }
    }

    /// For work whose size the request decides. An engine gives up on that only if it does not fit
    /// alone, so it would not fit later either.
    pub(crate) fn of_input(error: latimer::Error) -> Self {
        if error.is_out_of_memory() { Cause::TooLarge.because(error) } else { error.into() }
    }
}

impl From<latimer::Error> for Refusal {
    fn from(error: latimer::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidOption | ErrorKind::Input => Cause::Invalid.because(error),
            _ if error.is_out_of_memory() => Cause::Unavailable.because(error),
            // The model was unloaded, and cannot be loaded again for now.
            ErrorKind::Model | ErrorKind::Download | ErrorKind::Device => {
                Cause::Unavailable.because(error)
            }
            _ => Cause::Internal.because(error),
        }
    }
}

impl From<latimer::speech::Error> for Refusal {
    fn from(error: latimer::speech::Error) -> Self {
        latimer::Error::from(error).into()
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Cause::Unavailable.because("the server's temporary folder is full")
            }
            _ => Cause::Internal.because(error),
        }
    }
}

impl From<JoinError> for Refusal {
    fn from(_: JoinError) -> Self {
        Cause::Internal.because("a thread of the server ended early")
    }
}
