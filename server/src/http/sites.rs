//! Keeps the pages of other sites out. Any page can have a visitor's browser send requests here.
//!
//! Such a request has the page's `Origin`. But a site can also point its own name at this server
//! (DNS rebinding), and then only `Host` gives it away.

use std::net::IpAddr;
use std::str::FromStr;

use axum::extract::Request;
use axum::http::header::{HOST, ORIGIN, RETRY_AFTER};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::page;
use super::replies::{MODEL, WARNING};
use crate::Settings;
use crate::refusal::{Cause, Refusal};
use crate::{AllowedHost, AllowedOrigin};

/// Nobody can register a name that ends in one of these.
const PRIVATE_ENDINGS: [&str; 5] = [".localhost", ".internal", ".local", ".lan", ".home.arpa"];

pub(super) struct Sites {
    hosts: Vec<AllowedHost>,
    origins: Vec<AllowedOrigin>,
    is_loopback: bool,
    has_key: bool,
}

impl Sites {
    pub(super) fn new(settings: &Settings, listens_on: IpAddr) -> Self {
        let own = settings.http.iter().filter_map(|address| address.parse().ok());
        Self {
            hosts: settings.allowed_hosts.iter().cloned().chain(own).collect(),
            origins: settings.allowed_origins.clone(),
            is_loopback: listens_on.to_canonical().is_loopback(),
            has_key: settings.api_key.is_some(),
        }
    }

    /// Answers preflights, and lets the allowed origins read replies.
    pub(super) fn cors(&self) -> Option<CorsLayer> {
        let origins = self.origins.clone();
        let is_allowed = move |origin: &HeaderValue, _: &_| lists(&origins, origin.as_bytes());
        let layer = CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(is_allowed))
            .allow_methods([Method::GET, Method::POST])
            .allow_headers(AllowHeaders::mirror_request())
            .allow_private_network(true)
            .expose_headers([MODEL, RETRY_AFTER, WARNING]);
        (!self.origins.is_empty()).then_some(layer)
    }

    pub(super) fn check(&self, request: &Request) -> Result<(), Refusal> {
        let header = |name: &str| {
            request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
        };
        // Browsers name an origin when the page fetches its own scripts, which hold no secret.
        let origin = header(ORIGIN.as_str()).filter(|_| !page::is_script(request.uri().path()));
        let host = header(HOST.as_str());

        // With a key, a rebinding page gets no further than any client that lacks it. On an open
        // address, programs reach the server by names that it cannot know.
        let checks_host = !self.has_key && (self.is_loopback || origin.is_some());
        if let Some(host) = host.as_deref().filter(|host| checks_host && !self.knows(host)) {
            return Err(Cause::Forbidden.because(format!(
                "this server is not known as {host:.100}; start it with --allow-host NAME, or with \
                 --api-key"
            )));
        }

        let is_foreign = match (header("sec-fetch-site").as_deref(), &origin) {
            (Some("same-origin" | "none"), _) | (None, None) => false,
            (Some(_), _) => origin.is_some() || request.method() == Method::POST,
            // Over plain HTTP a browser does not say, and a proxy may have replaced `Host`. But
            // another site's page can add a header only after a preflight, which it would fail.
            (None, Some(origin)) => {
                header("x-requested-with").is_none()
                    && !host.is_some_and(|host| is_same_site(origin, &host))
            }
        };
        let origin = origin.unwrap_or("another site".into());
        if is_foreign && !lists(&self.origins, origin.as_bytes()) {
            return Err(Cause::Forbidden.because(format!(
                "pages of {origin:.100} may not use this server; start it with --allow-origin ORIGIN"
            )));
        }
        Ok(())
    }

    /// Whether `host` is allowed, or is one that no site on the internet can have.
    fn knows(&self, host: &str) -> bool {
        AllowedHost::from_str(host).is_ok_and(|AllowedHost(name)| {
            // The names of containers, and of nginx's upstreams, have no dot.
            !name.contains('.')
                || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || PRIVATE_ENDINGS.iter().any(|ending| name.ends_with(ending))
                || self.hosts.iter().any(|allowed| allowed.0 == "*" || allowed.0 == name)
        })
    }
}

fn lists(origins: &[AllowedOrigin], origin: &[u8]) -> bool {
    origins.iter().any(|allowed| allowed.0 == "*" || allowed.0.as_bytes() == origin)
}

/// nginx's `$host` has no port, so ports are compared only if `host` has one.
fn is_same_site(origin: &str, host: &str) -> bool {
    let origin = origin.split_once("://").and_then(|(_, site)| Authority::from_str(site).ok());
    origin.zip(Authority::from_str(host).ok()).is_some_and(|(origin, host)| {
        origin.host().eq_ignore_ascii_case(host.host())
            && host.port_u16().is_none_or(|port| origin.port_u16() == Some(port))
    })
}
