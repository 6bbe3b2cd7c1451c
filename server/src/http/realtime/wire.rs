//! Events over a WebSocket, whose unfinished messages count as in flight.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message, Utf8Bytes};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;

use crate::in_flight::{Claim, eviction};
use crate::listen::{Duplex, Socket};
use crate::refusal::{Cause, Refusal};
use crate::service::Service;

/// It holds OpenAI's most audio in one event, 15 MiB, as Base64.
const MAX_MESSAGE: usize = 21 << 20;
const BUFFER: usize = 16 << 10;

pub(super) struct Wire<'a> {
    stream: WebSocketStream<Pin<Box<dyn Duplex + 'a>>>,
    /// The bytes that have been read since the last message.
    unfinished: Arc<AtomicUsize>,
    claim: Arc<Claim>,
    evicted: CancellationToken,
    sent: u64,
}

/// Why a session is over.
pub(super) enum End {
    /// The client has left.
    Gone,
    Refused(Refusal),
}

impl From<Refusal> for End {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl<'a> Wire<'a> {
    pub(super) async fn new(service: &Service, socket: &'a mut Socket) -> Self {
        let (unfinished, evicted) = (Arc::new(AtomicUsize::new(0)), CancellationToken::new());
        let claim = Arc::new(service.in_flight.claim(evicted.clone()));
        let (counted, count, evict) = (claim.clone(), unfinished.clone(), evicted.clone());
        // The buffer keeps the size of the largest message.
        let mut largest = BUFFER;
        let metered = InspectReader::new(socket, move |bytes: &[u8]| {
            let size = count.fetch_add(bytes.len(), Ordering::Relaxed) + bytes.len();
            counted.advance(bytes.len());
            if size > largest && counted.set(size).is_err() {
                evict.cancel();
            }
            largest = largest.max(size);
        });
        let config = WebSocketConfig::default().read_buffer_size(BUFFER);
        let config = config.max_message_size(Some(MAX_MESSAGE)).max_frame_size(Some(MAX_MESSAGE));
        let stream =
            WebSocketStream::from_raw_socket(Box::pin(metered) as _, Role::Server, Some(config));
        Self { stream: stream.await, unfinished, claim, evicted, sent: 0 }
    }

    /// The next message's text. A ping has none, and a binary message is not JSON. A call that is
    /// dropped loses nothing.
    pub(super) async fn next(&mut self) -> Result<Option<Utf8Bytes>, End> {
        // A client that does not read its pongs is not read either, or they would pile up.
        self.stream.flush().await.map_err(|_| End::Gone)?;
        let next =
            self.evicted.run_until_cancelled(self.stream.next()).await.ok_or_else(eviction)?;
        // Pings may come between the fragments of a message.
        if let Some(Ok(Message::Text(_) | Message::Binary(_))) = next {
            self.unfinished.store(0, Ordering::Relaxed);
        }
        match next {
            Some(Ok(Message::Text(text))) => Ok(Some(text)),
            Some(Ok(Message::Binary(_))) => Ok(Some(Utf8Bytes::default())),
            None | Some(Ok(Message::Close(_)) | Err(Error::Io(_))) => Err(End::Gone),
            Some(Ok(_)) => Ok(None),
            Some(Err(Error::Capacity(_))) => Err(Cause::TooLarge
                .because(format!("a message is over {} MiB", MAX_MESSAGE >> 20))
                .into()),
            Some(Err(error)) => Err(Cause::Invalid.because(error).into()),
        }
    }

    /// Notes that it is the server that is not reading, so that the client does not count as stalled.
    pub(super) fn excuse(&self) {
        self.claim.excuse();
    }

    /// Gives `event` its id.
    pub(super) async fn send(&mut self, mut event: Value) -> Result<(), End> {
        self.sent += 1;
        event["event_id"] = format!("event_{}", self.sent).into();
        self.stream.send(Message::text(event.to_string())).await.map_err(|_| End::Gone)
    }

    /// Starts the closing handshake, or answers the client's.
    pub(super) async fn close(mut self, code: CloseCode) {
        // The connection is over either way.
        _ = self.stream.close(Some(CloseFrame { code, reason: Utf8Bytes::default() })).await;
        _ = self.stream.flush().await;
    }
}
