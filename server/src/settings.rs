//! What the operator chooses. No request can change any of it.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use axum::http::uri::Authority;
use latimer::{Encoder, Generator, Reranker, TranscribeOptions, Transcriber, Translator};

/// Loads a model: at the start, and again after it has been idle. Only the first call may download.
pub type Loader<M> = Box<dyn FnMut() -> latimer::Result<M> + Send>;

/// A model.
pub struct Named<M> {
    /// What clients are told it is called.
    pub name: String,
    /// How to get it.
    pub load: Loader<M>,
}

/// What to serve.
pub struct Models {
    /// The models that transcribe speech. The first answers unless a request names another. Wyoming needs one.
    pub speech: Vec<Recognition>,
    /// The model that translates text.
    pub translation: Option<Translation>,
    /// The model that continues it.
    pub generation: Option<Named<Generator>>,
    /// The model that embeds it.
    pub embedding: Option<Named<Encoder>>,
    /// The model that ranks it.
    pub reranking: Option<Named<Reranker>>,
}

/// Where and how to serve.
pub struct Settings {
    /// Where to speak Wyoming.
    pub wyoming: Option<Uri>,
    /// The name to advertise that under.
    pub zeroconf: Option<String>,
    /// The host and port to speak HTTP on.
    pub http: Option<String>,
    /// What HTTP clients must present.
    pub api_key: Option<String>,
    /// The public names that HTTP clients may know the server by.
    pub allowed_hosts: Vec<AllowedHost>,
    /// The sites whose pages may use it.
    pub allowed_origins: Vec<AllowedOrigin>,
    /// The silence that ends a Wyoming utterance without waiting for `audio-stop`.
    pub endpointing: Option<Duration>,
    /// Whether uploads that Latimer cannot decode go through FFmpeg.
    pub ffmpeg: bool,
    /// Whether each transcript is logged.
    pub logs_transcripts: bool,
    /// How long a model stays loaded without use.
    pub idle_unload: Option<Duration>,
    /// What clients may ask.
    pub limits: Limits,
}

/// A model for Wyoming and the audio routes.
pub struct Recognition {
    /// The model.
    pub model: Named<Transcriber>,
    /// Its path or name as the operator wrote it, by which a request may also choose it.
    pub given: String,
    /// What a request's own options are added to.
    pub options: TranscribeOptions,
}

/// A host's name in lower case, or `*` for any. A port is dropped.
#[derive(Clone, Debug)]
pub struct AllowedHost(pub(crate) String);

/// An origin as browsers write it, such as `https://example.org`, or `*` for any.
#[derive(Clone, Debug)]
pub struct AllowedOrigin(pub(crate) String);

/// A model for `/translate`.
pub struct Translation {
    /// The model.
    pub model: Named<Translator>,
    /// Its languages, if its files do not name them.
    pub pairs: Vec<Pair>,
}

/// A source and a target language. It is parsed from `en:de`.
#[derive(Clone, Debug)]
pub struct Pair(pub(crate) String, pub(crate) String);

/// Past each of these, a client is refused at once.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Open connections, for each protocol.
    pub connections: usize,
    /// Requests that are running or waiting for their turn.
    pub queue: usize,
    /// The size of an HTTP request.
    pub upload_bytes: usize,
    /// What all requests and unread replies hold together, in memory and in temporary files.
    pub in_flight_bytes: usize,
    /// The length of a recording.
    pub duration: Duration,
    /// How long a client may neither send nor read when it is its turn.
    pub idle: Duration,
}

/// Where to speak Wyoming.
#[derive(Clone, Debug)]
pub enum Uri {
    /// `tcp://HOST:PORT`
    Tcp(String),
    /// `unix://PATH`
    Unix(PathBuf),
    /// `stdio://`
    Stdio,
}

impl FromStr for Uri {
    type Err = &'static str;

    fn from_str(uri: &str) -> Result<Self, Self::Err> {
        match uri.split_once("://") {
            Some(("tcp", address)) => Ok(Self::Tcp(address.trim_end_matches('/').into())),
            Some(("unix", path)) if !path.is_empty() => Ok(Self::Unix(path.into())),
            Some(("stdio", "")) => Ok(Self::Stdio),
            _ => Err("write tcp://HOST:PORT, unix://PATH or stdio://"),
        }
    }
}

impl FromStr for Pair {
    type Err = &'static str;

    fn from_str(pair: &str) -> Result<Self, Self::Err> {
        match pair.split_once(':') {
            None | Some(("", _) | (_, "")) => Err("write SOURCE:TARGET, as in en:de"),
            Some((source, target)) => Ok(Self(source.into(), target.into())),
        }
    }
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let authority = Authority::from_str(name.trim()).ok();
        let host = authority.map(|own| own.host().trim_end_matches('.').to_ascii_lowercase());
        host.filter(|host| host == "*" || !host.contains('*'))
            .map(Self)
            .ok_or("write a name such as speech.example.org, or * for any")
    }
}

impl FromStr for AllowedOrigin {
    type Err = &'static str;

    fn from_str(origin: &str) -> Result<Self, Self::Err> {
        let origin = origin.trim().trim_end_matches('/').to_ascii_lowercase();
        let is_site = |site: &str| Authority::from_str(site).is_ok() && !site.contains(['*', '@']);
        let is_scheme = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_graphic());
        let implied_port = match origin.split_once("://") {
            _ if origin == "*" => "",
            Some(("http", site)) if is_site(site) => ":80",
            Some(("https", site)) if is_site(site) => ":443",
            Some((scheme, site)) if is_scheme(scheme) && is_site(site) => "",
            _ => return Err("write SCHEME://HOST[:PORT], as in https://example.org, or * for any"),
        };
        Ok(Self(origin.strip_suffix(implied_port).unwrap_or(&origin).into()))
    }
}
