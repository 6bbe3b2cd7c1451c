//! Wyoming, the protocol of Home Assistant's voice services.
//!
//! `frame` turns bytes into events, and a `session` answers those. It has a `turn` for each
//! utterance, which follows the speaker while they speak.

mod events;
mod frame;
mod metered;
mod preview;
mod session;
mod turn;

use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::Uri;
use crate::listen::{self, Protocol, Socket};
use crate::refusal::Refusal;
use crate::service::Service;
use crate::zeroconf::Advertisement;
use session::Session;

#[derive(Clone)]
struct Wyoming(Arc<Service>);

impl Protocol for Wyoming {
    async fn converse(&self, socket: &mut Socket) {
        Session::new(&self.0, socket, Some(self.0.settings.limits.idle)).run().await;
    }

    fn farewell(refusal: Refusal) -> Vec<u8> {
        events::error(&refusal).to_bytes()
    }
}

pub(crate) async fn start(
    service: &Arc<Service>,
    uri: &Uri,
    announce: &dyn Fn(&str),
) -> Result<Option<Advertisement>> {
    let (protocol, name) = (Wyoming(Arc::clone(service)), service.settings.zeroconf.as_ref());
    ensure!(name.is_none() || matches!(uri, Uri::Tcp(_)), "--zeroconf needs a tcp:// address");
    ensure!(service.speech().is_ok(), "Wyoming needs a speech model");
    let mut advertisement = None;
    let place = match uri {
        Uri::Tcp(address) => {
            let listener = listen::tcp(address).await?;
            let address = listener.local_addr()?;
            advertisement = name.map(|name| Advertisement::start(name, address)).transpose()?;
            listen::accept(service, listen::tcp_clients(listener), protocol);
            format!("tcp://{address}")
        }
        Uri::Unix(path) => {
            listen::accept(service, listen::unix_clients(path)?, protocol);
            format!("unix://{}", path.display())
        }
        Uri::Stdio => {
            service.tasks.spawn(async move {
                let Wyoming(service) = protocol;
                let mut pipes: Socket =
                    Box::pin(tokio::io::join(tokio::io::stdin(), tokio::io::stdout()));
                Session::new(&service, &mut pipes, None).run().await;
                service.stopping.cancel();
            });
            "stdio://".to_owned()
        }
    };
    announce(&format!("Wyoming is listening on {place}"));
    Ok(advertisement)
}
