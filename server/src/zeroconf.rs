//! Tells Home Assistant, by multicast DNS, where to find the Wyoming server.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mdns_sd::{IfKind, ServiceDaemon, ServiceInfo};

const SERVICE: &str = "_wyoming._tcp.local.";

/// Is withdrawn when it is dropped.
pub(crate) struct Advertisement {
    daemon: ServiceDaemon,
    name: String,
}

impl Advertisement {
    pub(crate) fn start(name: &str, address: SocketAddr) -> Result<Self> {
        let record = record(name, address)?;
        let daemon = ServiceDaemon::new().context("cannot start zeroconf")?;
        daemon.disable_interface(vec![IfKind::LoopbackV4, IfKind::LoopbackV6])?;
        if address.is_ipv4() {
            daemon.disable_interface(IfKind::IPv6)?;
        }
        let name = record.get_fullname().to_owned();
        daemon.register(record)?;
        Ok(Self { daemon, name })
    }
}

impl Drop for Advertisement {
    fn drop(&mut self) {
        // Failing this, the record expires by itself.
        if let Ok(done) = self.daemon.unregister(&self.name) {
            let _ = done.recv_timeout(Duration::from_secs(1));
        }
        let _ = self.daemon.shutdown();
    }
}

/// A server that listens everywhere is advertised on each network with its address there.
fn record(name: &str, address: SocketAddr) -> Result<ServiceInfo> {
    let (ip, port) = (address.ip(), address.port());
    ensure!(
        !ip.is_loopback(),
        "--zeroconf would advertise {ip}, which no other machine can reach; \
         listen on tcp://0.0.0.0:{port}"
    );
    ensure!((1..=48).contains(&name.len()), "the name for --zeroconf must have 1 to 48 bytes");
    // The machine's own name belongs to the system's responder.
    let label = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let host = format!("wyoming-{label}-{port}.local.");
    let addresses = if ip.is_unspecified() { &[][..] } else { &[ip][..] };
    let record = ServiceInfo::new(SERVICE, name, &host, addresses, port, None)?;
    Ok(if ip.is_unspecified() { record.enable_addr_auto() } else { record })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record_at(address: &str) -> Result<ServiceInfo> {
        record("kitchen", address.parse().unwrap())
    }

    #[test]
    fn only_addresses_that_others_can_reach_are_advertised() {
        let named = record_at("192.0.2.7:10300").unwrap();
        assert_eq!(named.get_fullname(), "kitchen._wyoming._tcp.local.");
        let addresses = Vec::from_iter(named.get_addresses().iter().map(ToString::to_string));
        assert_eq!((addresses, named.get_port()), (vec!["192.0.2.7".to_owned()], 10300));

        for everywhere in ["0.0.0.0:10300", "[::]:10300"].map(|at| record_at(at).unwrap()) {
            assert!(everywhere.get_addresses().is_empty() && everywhere.is_addr_auto());
        }
        assert!(record_at("127.0.0.1:10300").unwrap_err().to_string().contains("0.0.0.0:10300"));
    }
}
