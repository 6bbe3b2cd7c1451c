//! HTTP requests: certificates, proxy and timeouts, and redirects that keep the token at home.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use ureq::http::{Method, Request};
use ureq::tls::{self, PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::ErrorKind;
use crate::retry::{self, Pace};
use crate::settings::Settings;

const MAX_REDIRECTS: usize = 10;

pub(crate) type Response = ureq::http::Response<Body>;

pub(crate) struct Transport<'a> {
    agent: Agent,
    settings: &'a Settings,
}

impl<'a> Transport<'a> {
    pub(crate) fn new(settings: &'a Settings) -> Result<Self, ErrorKind> {
        let roots = match &settings.certificates {
            Some(path) => roots_in(path).ok_or_else(|| ErrorKind::Certificates(path.clone()))?,
            None => RootCerts::PlatformVerifier,
        };
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
        let cryptography = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(cryptography))
            .root_certs(roots);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .https_only(settings.endpoint.starts_with("https:"))
            .proxy(settings.proxy.clone())
            .user_agent(concat!("latimer/", env!("CARGO_PKG_VERSION")))
            .accept_encoding("identity")
            .timeout_connect(Some(settings.patience))
            .timeout_per_read(Some(settings.patience))
            .http_status_as_error(false)
            .max_redirects(0);
        Ok(Self { agent: config.build().new_agent(), settings })
    }

    /// Follows redirects to a success, or to a redirect that `suffices`.
    pub(crate) fn send(
        &self,
        method: Method,
        url: &str,
        headers: &[(&str, &str)],
        pace: Pace,
        suffices: impl Fn(&Response) -> bool,
    ) -> Result<Response, ErrorKind> {
        let mut url = url.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_once(&method, &url, headers, pace);
            let response = response.map_err(|error| self.unreachable(error, pace))?;
            match (response.status().as_u16(), header(&response, "location")) {
                (200..=299, _) => return Ok(response),
                (300..=399, Some(_)) if suffices(&response) => return Ok(response),
                (300..=399, Some(location)) => url = resolve(&url, location),
                (401, _) => return Err(ErrorKind::Unauthorized),
                (403, _) => return Err(ErrorKind::Forbidden),
                (404, _) => return Err(ErrorKind::NotFound),
                (status, _) => {
                    let retry_after = retry::requested_pause(&response);
                    return Err(ErrorKind::Status { status, retry_after });
                }
            }
        }
        Err(ErrorKind::BadAnswer("endless redirects".to_owned()))
    }

    fn send_once(
        &self,
        method: &Method,
        url: &str,
        headers: &[(&str, &str)],
        pace: Pace,
    ) -> Result<Response, ureq::Error> {
        let mut request = Request::builder().method(method).uri(url);
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        if let Some(token) = &self.settings.token
            && origin(url) == origin(&self.settings.endpoint)
        {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let limit = (pace == Pace::Hurried).then_some(self.settings.hurried_patience);
        let request = self.agent.configure_request(request.body(())?).timeout_global(limit);
        self.agent.run(request.build())
    }

    pub(crate) fn unreachable(&self, error: ureq::Error, pace: Pace) -> ErrorKind {
        ErrorKind::Unreachable {
            is_transient: is_transient(&error, pace),
            endpoint: self.settings.endpoint.clone(),
            reason: match error {
                ureq::Error::Io(error) => error.to_string(),
                other => other.to_string(),
            },
        }
    }
}

/// A connection that was dropped is always worth another try. One that could not be made is not
/// waited for in a hurry, and a bad certificate or address never.
fn is_transient(error: &ureq::Error, pace: Pace) -> bool {
    use io::ErrorKind::*;
    use ureq::Error::{ConnectionFailed, HostNotFound, Io, Timeout};
    match error {
        Io(error) => match error.kind() {
            BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => true,
            InvalidData | InvalidInput => false,
            _ => pace == Pace::Patient,
        },
        ConnectionFailed | HostNotFound | Timeout(_) => pace == Pace::Patient,
        _ => false,
    }
}

pub(crate) fn header<'r>(response: &'r Response, name: &str) -> Option<&'r str> {
    response.headers().get(name)?.to_str().ok()
}

/// The platform's verifier heeds `SSL_CERT_FILE` on Linux only, so the file is read here.
fn roots_in(path: &Path) -> Option<RootCerts> {
    let pem = fs::read(path).ok()?;
    let certificates: Vec<_> = tls::parse_pem(&pem)
        .filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        })
        .collect();
    (!certificates.is_empty()).then(|| RootCerts::new_with_certs(&certificates))
}

/// All of `url` that comes before its path: the scheme, the host and the port.
fn origin(url: &str) -> &str {
    url.match_indices('/').nth(2).map_or(url, |(path, _)| &url[..path])
}

/// The hub redirects to whole addresses and to paths from the root.
fn resolve(url: &str, location: &str) -> String {
    match location.starts_with('/') {
        true => format!("{}{location}", origin(url)),
        false => location.to_owned(),
    }
}
