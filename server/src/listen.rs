//! Sockets: what both protocols need before and after they speak.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{Stream, StreamExt, stream};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use crate::refusal::{Cause, Refusal};
use crate::service::Service;

/// How long a client may go on sending after its last answer. Closing a socket with unread bytes
/// resets it, and the client might lose that answer.
const LINGER: Duration = Duration::from_secs(2);
/// The most connections that are being turned away politely. Any more are just closed.
const REFUSALS: usize = 64;
/// The most connections that wait to be accepted.
const BACKLOG: u32 = 128;

/// A connection whose writes fail if the client does not read.
pub(crate) type Socket = std::pin::Pin<Box<dyn Duplex>>;

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Duplex for T {}

pub(crate) trait Protocol: Clone + Send + Sync + 'static {
    /// Serves one client until it leaves, or the server stops.
    fn converse(&self, socket: &mut Socket) -> impl Future<Output = ()> + Send;

    /// What to tell a client that is not let in.
    fn farewell(refusal: Refusal) -> Vec<u8>;
}

pub(crate) async fn tcp(address: &str) -> Result<TcpListener> {
    let bind_any = async {
        let mut outcome = Err(io::Error::other("that name has no address"));
        for candidate in lookup_host(address).await? {
            outcome = outcome.or_else(|_| bind(candidate));
        }
        outcome
    };
    bind_any.await.with_context(|| format!("cannot listen on {address}"))
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // Linux takes IPv4 clients on `[::]` by default, and zeroconf advertises both kinds of address.
    if cfg!(windows) && address.is_ipv6() {
        SockRef::from(&socket).set_only_v6(false)?;
    }
    // Unix needs this to restart on the same port. On Windows it would share a port that is in use.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub(crate) fn tcp_clients(listener: TcpListener) -> impl Stream<Item = io::Result<TcpStream>> {
    stream::poll_fn(move |context| {
        let prepare = |(socket, _): (TcpStream, _)| socket.set_nodelay(true).map(|()| socket);
        listener.poll_accept(context).map(|client| Some(client.and_then(prepare)))
    })
}

/// The socket's file is replaced if nobody listens on it, and is removed with the stream.
#[cfg(unix)]
pub(crate) fn unix_clients(
    path: &std::path::Path,
) -> Result<impl Stream<Item = io::Result<tokio::net::UnixStream>> + use<>> {
    use std::os::unix::fs::FileTypeExt;
    let is_socket = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
    let is_dead = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    let bind = || {
        if is_socket && std::os::unix::net::UnixStream::connect(path).is_err_and(is_dead) {
            std::fs::remove_file(path)?;
        }
        io::Result::Ok((
            tokio::net::UnixListener::bind(path)?,
            tempfile::TempPath::try_from_path(path)?,
        ))
    };
    let owned = bind().with_context(|| format!("cannot listen on {}", path.display()))?;
    Ok(stream::poll_fn(move |context| {
        let (listener, _file) = &owned;
        listener.poll_accept(context).map(|client| Some(client.map(|(socket, _)| socket)))
    }))
}

#[cfg(not(unix))]
pub(crate) fn unix_clients(_: &std::path::Path) -> Result<stream::Empty<io::Result<TcpStream>>> {
    anyhow::bail!("unix:// is not available on this system; use tcp://")
}

/// Gives each of `clients` a task, until the server stops.
pub(crate) fn accept<P: Protocol>(
    service: &Arc<Service>,
    clients: impl Stream<Item = io::Result<impl Duplex + 'static>> + Send + 'static,
    protocol: P,
) {
    let (service, tasks) = (Arc::clone(service), service.tasks.clone());
    let most = service.settings.limits.connections;
    let [places, refusals] = [most, REFUSALS].map(|count| Arc::new(Semaphore::new(count)));
    tasks.spawn(async move {
        let mut clients = pin!(clients);
        while let Some(Some(client)) = service.stopping.run_until_cancelled(clients.next()).await {
            let mut client = match client {
                Ok(client) => TimeoutWriter::new(client),
                Err(error) => {
                    // Most likely the process has no file descriptors left.
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            client.set_timeout(Some(service.settings.limits.idle));
            let mut socket: Socket = Box::pin(client);
            if let Ok(place) = Arc::clone(&places).try_acquire_owned() {
                let (protocol, open) = (protocol.clone(), service.metrics.connections.clone());
                service.tasks.spawn(async move {
                    open.inc();
                    protocol.converse(&mut socket).await;
                    close(socket, &[]).await;
                    open.dec();
                    drop(place);
                });
            } else if let Ok(place) = Arc::clone(&refusals).try_acquire_owned() {
                let reason = format!("the server has {most} connections; try again later");
                let refusal = Cause::Busy.because(reason);
                refusal.log("a connection was");
                tokio::spawn(async move {
                    close(socket, &P::farewell(refusal)).await;
                    drop(place);
                });
            }
        }
    });
}

async fn close(mut socket: Socket, last_words: &[u8]) {
    let linger = async {
        socket.write_all(last_words).await?;
        socket.shutdown().await?;
        tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
    };
    // The connection is over either way.
    let _ = timeout(LINGER, linger).await;
}
