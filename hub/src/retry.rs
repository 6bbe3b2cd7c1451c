//! When to try a failed request again: with exponential back-off, or after as long as the hub asks.

use std::time::{Duration, SystemTime};

use crate::ErrorKind;
use crate::settings::Settings;
use crate::transport::{Response, header};

const RETRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(500);

/// How long a request is worth waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    /// There is no model without it.
    Patient,
    /// A cached copy can serve, so a machine that has no network must not be held up.
    Hurried,
}

pub(crate) struct Retries<'a> {
    settings: &'a Settings,
    pace: Pace,
    used: u32,
}

impl<'a> Retries<'a> {
    pub(crate) fn new(settings: &'a Settings, pace: Pace) -> Self {
        Self { settings, pace, used: 0 }
    }

    pub(crate) fn run<T>(
        mut self,
        mut attempt: impl FnMut() -> Result<T, ErrorKind>,
    ) -> Result<T, ErrorKind> {
        loop {
            match attempt() {
                Err(failure) => self.wait_after(failure)?,
                success => return success,
            }
        }
    }

    /// Returns `failure` if another try is not worth making.
    pub(crate) fn wait_after(&mut self, failure: ErrorKind) -> Result<(), ErrorKind> {
        let backoff = FIRST_PAUSE * (1 << self.used);
        let (pause, what) = match &failure {
            ErrorKind::Status { status: status @ (408 | 429 | 500..), retry_after } => {
                (backoff.max(retry_after.unwrap_or_default()), format!("HTTP {status}"))
            }
            ErrorKind::Unreachable { reason, is_transient: true, .. } => (backoff, reason.clone()),
            ErrorKind::Interrupted { file, reason } => (backoff, format!("{file}: {reason}")),
            _ => return Err(failure),
        };
        // The hub counts requests in windows of five minutes.
        let longest = Duration::from_secs(if self.pace == Pace::Patient { 310 } else { 30 });
        if self.used == RETRIES || pause > longest {
            return Err(failure);
        }
        self.used += 1;
        tracing::warn!("a request to the hub failed ({what}); trying again in {pause:.1?}");
        (self.settings.sleep)(pause);
        Ok(())
    }

    /// For a transfer that gets further with each try, which is worth any number of them.
    pub(crate) fn reset(&mut self) {
        self.used = 0;
    }
}

/// How long `response` asks a client to stay away.
pub(crate) fn requested_pause(response: &Response) -> Option<Duration> {
    let seconds = |text: &str| text.trim().parse().ok().map(Duration::from_secs);
    let until = |date| httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).ok();
    // As in `"api";r=0;t=55`: the requests that remain, and the seconds until there are more.
    let rate_limit = || {
        let fields = header(response, "ratelimit")?.split(';').map(str::trim);
        let field = |name| fields.clone().find_map(|field| field.strip_prefix(name));
        seconds(field("t=").filter(|_| field("r=") == Some("0"))?)
    };
    header(response, "retry-after").and_then(|text| seconds(text).or(until(text))).or(rate_limit())
}
