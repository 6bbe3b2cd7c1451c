//! Serves a speech model over Wyoming and over OpenAI's audio API, and models
//! that generate and embed text over OpenAI's other routes, or translate it as LibreTranslate does.
//!
//! One thread runs every connection, and never waits for a model. `wyoming` and `http` submit
//! requests to the `service`'s models, and await their results. No request has a thread.

#![forbid(unsafe_code)]

mod generation;
mod html;
mod http;
mod in_flight;
mod listen;
mod metrics;
mod refusal;
mod resident;
mod service;
mod settings;
mod signals;
mod speech;
mod text;
mod upkeep;
mod wyoming;
mod zeroconf;

use std::sync::Arc;

use anyhow::{Result, bail};

pub use settings::{
    AllowedHost, AllowedOrigin, Limits, Loader, Models, Named, Pair, Recognition, Settings,
    Translation, Uri,
};

use service::Service;
use signals::Signals;

/// The `tracing` target under which transcripts are logged.
pub const TRANSCRIPTS: &str = "latimer_server::transcripts";

/// They write uploads, tokenize long texts and load models.
const BLOCKING_THREADS: usize = 4;

/// Loads and warms the models, and serves until it is told to stop or standard input ends.
/// `announce` is given a line for each model and address that is ready.
pub fn run(models: Models, settings: Settings, announce: &dyn Fn(&str)) -> Result<()> {
    let service = Arc::new(Service::load(models, settings, announce)?);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(BLOCKING_THREADS)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(serve(&service, announce));
    // A thread may be stuck reading standard input.
    runtime.shutdown_background();
    outcome
}

async fn serve(service: &Arc<Service>, announce: &dyn Fn(&str)) -> Result<()> {
    let mut signals = Signals::new()?;
    // Both are bound before either is announced, so that a client finds both or neither.
    let settings = &service.settings;
    let http = match &settings.http {
        Some(address) => Some(listen::tcp(address).await?),
        None => None,
    };
    let _advertisement = match &settings.wyoming {
        Some(uri) => wyoming::start(service, uri, announce).await?,
        None => None,
    };
    if let Some(listener) = http {
        announce(&format!("HTTP is listening on http://{}", listener.local_addr()?));
        http::start(service, listener)?;
    }
    service.tasks.spawn(upkeep::run(Arc::clone(service)));

    tokio::select! {
        () = signals.next() => service.stopping.cancel(),
        () = service.stopping.cancelled() => {}
    }
    service.tasks.close();
    tokio::select! {
        () = signals.next() => bail!("stopped with requests unfinished"),
        () = service.tasks.wait() => service.unload(),
    }
    Ok(())
}
