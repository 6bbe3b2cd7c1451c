//! The scheduler's encoding half: batches sources, and owns the memories that they become.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::limits::{Limits, failed_alone, halve};
use super::profile::Timed;
use super::reply::Reply;
use super::{Decode, Decoded, EncoderGraphs, Source};
use crate::backend::{Backend, Batch, Layout, ProgramId, Sequence, StateId, StateSpec};
use crate::graph::{Cache, Graph};
use crate::passes::fuse;
use crate::{Error, Result, ensure_request};

/// How many urgent sources may go ahead of one that is not.
const OVERTAKINGS: usize = 8;
/// How long a source that found no room waits, with nothing being decoded, for a caller to drop an
/// encoding. That caller may be the one who waits for the source.
const RELEASE_WAIT: Duration = Duration::from_secs(2);

/// An encoder's result on the device, with the keys and values that the decoder reads from it.
/// Clones share it, and its memory is reused once the last is dropped.
#[derive(Clone, Debug)]
pub struct Encoding(Arc<Memory>);

#[derive(Debug)]
struct Memory {
    state: StateId,
    rows: usize,
    width: usize,
    urgent: bool,
    /// Tells one engine's encodings from another's.
    owner: Arc<()>,
}

impl Encoding {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.rows
    }

    /// The columns of each row.
    pub fn width(&self) -> usize {
        self.0.width
    }

    pub(super) fn state(&self) -> StateId {
        self.0.state
    }
}

struct Program {
    id: ProgramId,
    graph: Graph,
}

/// Where an encoding goes.
pub(super) enum Recipient {
    Caller(Reply<Encoding>),
    /// A caller whose source goes first, and holds others back until it drops the result.
    Urgent(Reply<Encoding>),
    Decoder(Box<Decode>, Reply<Decoded>),
}

impl Recipient {
    pub(super) fn fail(self, error: Error) {
        match self {
            Self::Caller(reply) | Self::Urgent(reply) => reply.send(Err(error)),
            Self::Decoder(_, reply) => reply.send(Err(error)),
        }
    }

    fn is_cancelled(&self) -> bool {
        match self {
            Self::Caller(reply) | Self::Urgent(reply) => reply.is_cancelled(),
            Self::Decoder(_, reply) => reply.is_cancelled(),
        }
    }
}

struct Waiting {
    source: Source,
    len: usize,
    recipient: Recipient,
    /// The urgent sources that it will still give way to.
    patience: usize,
}

impl Waiting {
    fn is_urgent(&self) -> bool {
        matches!(self.recipient, Recipient::Urgent(_))
    }
}

pub(super) struct Encoder {
    encode: Program,
    restore: Program,
    waiting: VecDeque<Waiting>,
    /// A clone of every encoding whose memory has not been released.
    issued: Vec<Encoding>,
    /// If a source did not fit by itself and no memory has been released since: when that was, or
    /// when the decoder was last at work.
    full_since: Option<Instant>,
    /// The first source is to be tried with all the device's memory.
    is_stuck: bool,
    owner: Arc<()>,
}

impl Encoder {
    pub(super) fn new(backend: &mut dyn Backend, graphs: EncoderGraphs) -> Result<Self> {
        let mut compile = |graph| {
            let graph = fuse(graph);
            Ok::<_, Error>(Program { id: backend.compile(graph.clone())?, graph })
        };
        Ok(Self {
            encode: compile(graphs.encode)?,
            restore: compile(graphs.restore)?,
            waiting: VecDeque::new(),
            issued: Vec::new(),
            full_since: None,
            is_stuck: false,
            owner: Arc::new(()),
        })
    }

    pub(super) fn waiting(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn check_owner(&self, encoding: &Encoding) -> Result<()> {
        ensure_request!(
            Arc::ptr_eq(&encoding.0.owner, &self.owner),
            "the encoding belongs to another model"
        );
        Ok(())
    }

    pub(super) fn accept(&mut self, source: Source, recipient: Recipient) {
        let len = match Layout::input_len(&self.program(&source).graph, source.input(), 0) {
            Ok(len) => len,
            Err(error) => return recipient.fail(error),
        };
        let (mut arrival, mut place) =
            (Waiting { source, len, recipient, patience: OVERTAKINGS }, self.waiting.len());
        if arrival.is_urgent() {
            arrival.patience = 0;
            for overtaken in self.waiting.iter_mut().rev().take_while(|other| other.patience > 0) {
                overtaken.patience -= 1;
                place -= 1;
            }
        }
        self.waiting.insert(place, arrival);
    }

    pub(super) fn is_stuck(&self) -> bool {
        self.is_stuck && !self.waiting.is_empty()
    }

    pub(super) fn has_memories(&self) -> bool {
        !self.issued.is_empty()
    }

    /// Whether the first source waits for a caller to drop an encoding.
    pub(super) fn is_held(&self) -> bool {
        let is_full = self.full_since.is_some_and(|since| since.elapsed() < RELEASE_WAIT);
        (is_full && self.has_memories()) || self.is_giving_way()
    }

    /// Whether the first source waits for an urgent one to be decoded.
    fn is_giving_way(&self) -> bool {
        self.waiting.front().is_some_and(|first| first.patience > 0)
            && self.issued.iter().any(|encoding| encoding.0.urgent)
    }

    /// Releases the memories that nobody holds, and forgets the sources that nobody waits for.
    pub(super) fn sweep(&mut self, backend: &mut dyn Backend) {
        for unused in self.issued.extract_if(.., |encoding| Arc::strong_count(&encoding.0) == 1) {
            backend.release(unused.state());
            self.full_since = None;
        }
        self.waiting.retain(|waiting| !waiting.recipient.is_cancelled());
    }

    /// Encodes the first waiting source, together with as many more as the limits allow. While the
    /// scheduler is `decoding`, a source that finds no room waits for what that will release.
    pub(super) fn round(
        &mut self,
        device: &mut Timed<'_>,
        limits: &mut Limits,
        decoding: bool,
    ) -> Vec<(Encoding, Recipient)> {
        if let Some(since) = self.full_since.as_mut().filter(|_| decoding) {
            *since = Instant::now();
        }
        let held = (self.full_since.is_some() && decoding) || self.is_held();
        let was_stuck = std::mem::take(&mut self.is_stuck) && limits.is_exclusive;
        let Some(first) = self.waiting.front().filter(|_| !held) else {
            return Vec::new();
        };
        let (program, mut rows) = (self.program(&first.source).id, 0);
        let fitting = self.waiting.iter().take_while(|waiting| {
            rows += waiting.len;
            rows <= limits.source_rows
                && self.program(&waiting.source).id == program
                && (first.patience > 0 || waiting.patience == 0)
        });
        let batch: Vec<Waiting> = self.waiting.drain(..fitting.count().max(1)).collect();
        let recipients = |batch: Vec<Waiting>| batch.into_iter().map(|waiting| waiting.recipient);
        let issued = self.issued.len();
        let error = match self.run(device, program, &batch) {
            Ok(encodings) => {
                self.full_since = None;
                return encodings.into_iter().zip(recipients(batch)).collect();
            }
            Err(error) => error,
        };
        self.issued.drain(issued..).for_each(|unused| device.backend.release(unused.state()));
        if !matches!(error, Error::OutOfMemory(_)) || (was_stuck && batch.len() == 1 && !decoding) {
            let error = failed_alone(error);
            recipients(batch).for_each(|recipient| recipient.fail(error.clone()));
            return Vec::new();
        }
        if batch.len() > 1 {
            let rows = batch.iter().map(|waiting| waiting.len).sum();
            (limits.source_rows, self.is_stuck) = (halve(rows, "rows of input"), was_stuck);
        } else {
            self.full_since.get_or_insert_with(Instant::now);
            self.is_stuck = !decoding && !self.is_held();
        }
        batch.into_iter().rev().for_each(|waiting| self.waiting.push_front(waiting));
        Vec::new()
    }

    fn run(
        &mut self,
        device: &mut Timed<'_>,
        program: ProgramId,
        batch: &[Waiting],
    ) -> Result<Vec<Encoding>> {
        let encodings = batch
            .iter()
            .map(|waiting| self.allocate(device.backend, waiting))
            .collect::<Result<Vec<_>>>()?;
        let sequences = batch.iter().zip(&encodings).map(|(waiting, encoding)| Sequence {
            encoder_output: Some(encoding.state()),
            ..Sequence::new(waiting.source.input())
        });
        device.encode(program, &Batch { sequences: sequences.collect(), ..Batch::default() })?;
        Ok(encodings)
    }

    fn allocate(&mut self, backend: &mut dyn Backend, waiting: &Waiting) -> Result<Encoding> {
        let graph = &self.program(&waiting.source).graph;
        let (Some(stored), Some(kv)) = (graph.stored(), graph.cache(Cache::CrossAttention)) else {
            return Err(Error::Graph(
                "an encoder must store its result and write keys and values".into(),
            ));
        };
        let (rows, width) = (graph.sequence_len(stored.rows, waiting.len), stored.width);
        let state = backend.allocate(StateSpec::EncoderOutput { rows, width, kv })?;
        let (urgent, owner) = (waiting.is_urgent(), Arc::clone(&self.owner));
        let encoding = Encoding(Arc::new(Memory { state, rows, width, urgent, owner }));
        self.issued.push(encoding.clone());
        Ok(encoding)
    }

    fn program(&self, source: &Source) -> &Program {
        match source {
            Source::Tokens(_) | Source::Features(_) => &self.encode,
            Source::Encoded(_) => &self.restore,
        }
    }
}
