//! Reads the environment variables that `huggingface_hub` defines, with its order of precedence.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use ureq::Proxy;

use crate::{ErrorKind, Overrides};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const LEAST_PATIENCE_SECONDS: u32 = 60;

pub(crate) struct Settings {
    pub(crate) cache: PathBuf,
    /// Without a final slash.
    pub(crate) endpoint: String,
    pub(crate) token: Option<String>,
    pub(crate) offline: bool,
    pub(crate) symlinks: bool,
    /// How long a connection may stay silent.
    pub(crate) patience: Duration,
    pub(crate) certificates: Option<PathBuf>,
    pub(crate) proxy: Option<Proxy>,
}

impl Settings {
    pub(crate) fn from_environment(overrides: Overrides<'_>) -> Result<Self, ErrorKind> {
        let lookup = |name: &str| match (name, overrides.cache) {
            ("HF_HUB_CACHE", Some(cache)) => Some(cache.into()),
            ("HF_HUB_OFFLINE", _) if overrides.offline => Some("1".into()),
            _ => env::var_os(name),
        };
        Ok(Self {
            proxy: Proxy::try_from_env(),
            ..Self::from_variables(lookup, env::home_dir().as_deref())?
        })
    }

    pub(crate) fn from_variables(
        lookup: impl Fn(&str) -> Option<OsString>,
        user_home: Option<&Path>,
    ) -> Result<Self, ErrorKind> {
        let value = |name| lookup(name).filter(|value| !value.is_empty());
        let text = |name| value(name).and_then(|value| trimmed(value.to_str()?));
        let flag = |name| text(name).is_some_and(|text| is_true(&text));
        let path = |name| value(name).map(|value| expand_tilde(value.into(), user_home));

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
        let timeout = text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|text| text.parse().ok());
        let patience = LEAST_PATIENCE_SECONDS.max(timeout.unwrap_or(0));

        Ok(Self {
            cache: path("HF_HUB_CACHE")
                .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
                .or_else(|| in_home("hub"))
                .ok_or(ErrorKind::NoCache)?,
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            token: text("HF_TOKEN").or_else(stored_token),
            offline: flag("HF_HUB_OFFLINE"),
            symlinks: !flag("HF_HUB_DISABLE_SYMLINKS"),
            patience: Duration::from_secs(patience.into()),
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

fn expand_tilde(path: PathBuf, user_home: Option<&Path>) -> PathBuf {
    match (path.strip_prefix("~"), user_home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    }
}
