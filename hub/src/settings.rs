//! Reads the environment variables that `huggingface_hub` defines, with its order of precedence.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use ureq::Proxy;

use crate::{ErrorKind, Overrides};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const PATIENCE_SECONDS: u32 = 60;
const HURRIED_PATIENCE_SECONDS: u32 = 10;

pub(crate) struct Settings {
    pub(crate) cache: PathBuf,
    /// Without a final slash.
    pub(crate) endpoint: String,
    pub(crate) token: Option<String>,
    pub(crate) offline: bool,
    pub(crate) symlinks: bool,
    /// How long a connection may stay silent.
    pub(crate) patience: Duration,
    /// How long a request may take when a cached copy can serve.
    pub(crate) hurried_patience: Duration,
    /// Waits between tries. Tests replace it.
    pub(crate) sleep: Box<dyn Fn(Duration) + Sync>,
    pub(crate) certificates: Option<PathBuf>,
    pub(crate) proxy: Option<Proxy>,
}

impl Settings {
    pub(crate) fn from_environment(overrides: Overrides<'_>) -> Result<Self, ErrorKind> {
        let user_home = env::home_dir();
        let lookup = |name: &str| match (name, overrides.cache) {
            ("HF_HUB_CACHE", Some(cache)) => Some(cache.into()),
            ("HF_HUB_OFFLINE", _) if overrides.offline => Some("1".into()),
            _ => env::var_os(name),
        };
        let mut settings = Self::from_variables(lookup, user_home.as_deref())?;
        // A `$` in a caller's path stands for itself.
        if let Some(cache) = overrides.cache.filter(|cache| !cache.as_os_str().is_empty()) {
            settings.cache = expand_tilde(cache.to_owned(), user_home.as_deref());
        }
        Ok(Self { proxy: Proxy::try_from_env(), ..settings })
    }

    pub(crate) fn from_variables(
        lookup: impl Fn(&str) -> Option<OsString>,
        user_home: Option<&Path>,
    ) -> Result<Self, ErrorKind> {
        let value = |name| lookup(name).filter(|value| !value.is_empty());
        let text = |name| value(name).and_then(|value| trimmed(value.to_str()?));
        let flag = |name| text(name).is_some_and(|text| is_true(&text));
        let path = |name| value(name).map(|value| expand(value, &lookup, user_home));
        let seconds = |name, default: u32| {
            let stated = text(name).and_then(|text| text.parse().ok()).filter(|&count| count > 0);
            Duration::from_secs(stated.unwrap_or(default).into())
        };

        let home = path("HF_HOME").or_else(|| {
            let caches = path("XDG_CACHE_HOME").or_else(|| Some(user_home?.join(".cache")));
            Some(caches?.join("huggingface"))
        });
        let in_home = |name| Some(home.as_ref()?.join(name));
        let stored_token = || {
            let file = path("HF_TOKEN_PATH").or_else(|| in_home("token"))?;
            trimmed(&fs::read_to_string(file).ok()?)
        };
        let endpoint = text("HF_ENDPOINT");
        let endpoint = endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT);
        let token = || text("HF_TOKEN").or(text("HUGGING_FACE_HUB_TOKEN")).or_else(stored_token);
        let offline = text("HF_HUB_OFFLINE").or(text("TRANSFORMERS_OFFLINE"));

        Ok(Self {
            cache: path("HF_HUB_CACHE")
                .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
                .or_else(|| in_home("hub"))
                .ok_or(ErrorKind::NoCache)?,
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            // `huggingface_hub` calls a token implicit unless it is a function's argument.
            token: if flag("HF_HUB_DISABLE_IMPLICIT_TOKEN") { None } else { token() },
            offline: offline.is_some_and(|text| is_true(&text)),
            symlinks: !flag("HF_HUB_DISABLE_SYMLINKS"),
            patience: seconds("HF_HUB_DOWNLOAD_TIMEOUT", PATIENCE_SECONDS),
            hurried_patience: seconds("HF_HUB_ETAG_TIMEOUT", HURRIED_PATIENCE_SECONDS),
            sleep: Box::new(thread::sleep),
            certificates: path("SSL_CERT_FILE"),
            proxy: None,
        })
    }
}

fn trimmed(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn is_true(text: &str) -> bool {
    matches!(&*text.to_ascii_lowercase(), "1" | "on" | "yes" | "true")
}

/// Replaces `~`, and each `$NAME` that is set.
fn expand(
    path: OsString,
    lookup: impl Fn(&str) -> Option<OsString>,
    user_home: Option<&Path>,
) -> PathBuf {
    let variable = |name: &str| lookup(name)?.into_string().ok();
    let expanded = path
        .to_str()
        .map(|text| shellexpand::env_with_context_no_errors(text, variable).into_owned());
    expand_tilde(expanded.map_or(path.into(), PathBuf::from), user_home)
}

fn expand_tilde(path: PathBuf, user_home: Option<&Path>) -> PathBuf {
    match (path.strip_prefix("~"), user_home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    }
}
