//! Where a server listens, and who may use it.

use clap::builder::NonEmptyStringValueParser;
use latimer_server::{AllowedHost, AllowedOrigin, Uri};

use crate::terminal;

const DEFAULT_URI: &str = "127.0.0.1:10300";
const DEFAULT_HTTP: &str = "127.0.0.1:8000";

#[derive(clap::Args)]
pub(super) struct AddressFlags {
    /// Where to speak Wyoming, which takes no API key: tcp://HOST:PORT, unix://PATH or stdio://
    #[arg(long)]
    pub uri: Option<Uri>,

    // The container images' own address, which must not count as the operator's choice.
    #[arg(long, hide = true)]
    default_uri: Option<Uri>,

    /// Where to serve the HTTP API and the page
    #[arg(long, value_name = "HOST:PORT")]
    http: Option<String>,

    /// Advertise the Wyoming server to Home Assistant, under this name
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "latimer")]
    pub zeroconf: Option<String>,

    /// What HTTP clients must present [env: LATIMER_API_KEY]
    #[arg(long, value_name = "KEY", env = "LATIMER_API_KEY", value_parser = NonEmptyStringValueParser::new())]
    pub api_key: Option<String>,

    /// A public name that HTTP clients know this server by, or * for any. It is not needed with a key
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub allow_host: Vec<AllowedHost>,

    /// A site whose pages may use this server, such as https://example.org, or * for any
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',')]
    pub allow_origin: Vec<AllowedOrigin>,
}

impl AddressFlags {
    /// The addresses of Wyoming and of HTTP.
    pub(super) fn choose(&self, has_speech: bool) -> (Option<Uri>, Option<String>) {
        let Self { uri, default_uri, http, api_key, .. } = self;
        let is_unaddressed = uri.is_none() && http.is_none();
        let usual = default_uri.clone().or(is_unaddressed.then(|| Uri::Tcp(DEFAULT_URI.into())));
        let usual = usual.filter(|_| has_speech);
        match (api_key, uri) {
            (Some(_), Some(Uri::Tcp(_) | Uri::Unix(_))) => terminal::warn(
                "the API key guards only HTTP; Wyoming is open to anyone who can reach its address",
            ),
            (Some(_), None) if usual.is_some() => {
                terminal::note("note: Wyoming is off, since it takes no API key; --uri opens it");
            }
            _ => {}
        }
        let wyoming = uri.clone().or(usual.filter(|_| api_key.is_none()));
        let wants_http = wyoming.is_none() || (is_unaddressed && default_uri.is_none());
        (wyoming, http.clone().or(wants_http.then(|| DEFAULT_HTTP.into())))
    }
}
