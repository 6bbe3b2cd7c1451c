//! The scheduler's encoding half: batches sources, and runs each batch through a graph once.
//!
//! Groups take turns, a source at a time. Urgent sources go first, but not without end.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use super::decoder::Decoder;
use super::encoding::Stored;
use super::fair_queue::FairQueue;
use super::group::GroupId;
use super::limits::{Limits, failed_alone, halve};
use super::pending::Reply;
use super::profile::Timed;
use super::scheduler::Message;
use super::{Decode, Decoded, EncoderGraphs, Encoding, Source, Values};
use crate::backend::{Backend, Batch, Layout, ProgramId, Sequence, StateId, StateSpec};
use crate::graph::{Cache, Graph};
use crate::passes::fuse;
use crate::{Error, Result, ensure_request};

/// After this many urgent sources, a batch of the others has its turn.
const MAX_OVERTAKING: usize = 8;
/// How long a source that found no room waits, with nothing being decoded, for a caller to drop an
/// encoding. That caller may be the one who waits for the source.
const RELEASE_WAIT: Duration = Duration::from_secs(2);

/// Where the result of a source goes.
pub(super) enum Recipient {
    /// With the index of a forward graph.
    Values(usize, Reply<Values>),
    Caller(Reply<Encoding>),
    Decoder(Box<Decode>, Reply<Decoded>),
}

/// Evaluates `$body` with a recipient's reply, whatever its type.
macro_rules! with_reply {
    ($recipient:expr, |$reply:ident| $body:expr) => {
        match $recipient {
            Recipient::Values(_, $reply) => $body,
            Recipient::Caller($reply) => $body,
            Recipient::Decoder(_, $reply) => $body,
        }
    };
}

struct Waiting {
    source: Source,
    len: usize,
    /// The rows that it counts as in a batch.
    weight: usize,
    program: usize,
    group: GroupId,
    is_urgent: bool,
    recipient: Recipient,
}

pub(super) struct Encoder {
    /// The forward graphs, and then any that encode and restore.
    programs: Vec<(ProgramId, Graph)>,
    forward: usize,
    batch_scale: usize,
    /// The ordinary sources, and the urgent ones.
    queues: [FairQueue<Waiting>; 2],
    /// The ordinary and the urgent encodings that have not been released.
    issued: [usize; 2],
    /// The urgent sources that have arrived while the next ordinary batch waited.
    overtaking: usize,
    /// If a source did not fit by itself and no encoding has been released since: when that was, or
    /// when the decoder was last at work.
    full_since: Option<Instant>,
    /// The next source is to be tried with all the device's memory.
    is_stuck: bool,
    owner: Arc<Sender<Message>>,
}

impl Encoder {
    pub(super) fn new(
        backend: &mut dyn Backend,
        forward: Vec<Graph>,
        encoder: Option<EncoderGraphs>,
        batch_scale: usize,
        owner: Arc<Sender<Message>>,
    ) -> Result<Self> {
        let compile = |graph: Graph| Ok((backend.compile(graph.clone())?, graph));
        let encoders = encoder.into_iter().flat_map(|graphs| [graphs.encode, graphs.restore]);
        Ok(Self {
            forward: forward.len(),
            batch_scale: batch_scale.max(1),
            programs: forward
                .into_iter()
                .chain(encoders)
                .map(fuse)
                .map(compile)
                .collect::<Result<_>>()?,
            queues: [FairQueue::new(), FairQueue::new()],
            issued: [0; 2],
            overtaking: 0,
            full_since: None,
            is_stuck: false,
            owner,
        })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.queues.iter().all(FairQueue::is_empty)
    }

    pub(super) fn is_stuck(&self) -> bool {
        self.is_stuck && !self.is_idle()
    }

    pub(super) fn check_owner(&self, encoding: &Encoding) -> Result<()> {
        ensure_request!(
            Arc::ptr_eq(&encoding.0.owner, &self.owner),
            "the encoding belongs to another model"
        );
        Ok(())
    }

    pub(super) fn accept(&mut self, source: Source, recipient: Recipient) {
        let program = match (&recipient, &source) {
            (Recipient::Values(graph, _), _) => *graph,
            (_, Source::Encoded(_)) => self.forward + 1,
            _ => self.forward,
        };
        let len = match self.programs.get(program) {
            Some((_, graph)) => Layout::input_len(graph, source.input(), 0),
            None => Err(Error::Request("the model has no encoder".into())),
        };
        let len = match len {
            Ok(len) => len,
            Err(error) => return with_reply!(recipient, |reply| reply.send(Err(error))),
        };
        let (group, is_urgent) = with_reply!(&recipient, |it| (it.id, it.group.is_urgent()));
        self.overtaking = match self.queues[0].is_empty() {
            true => 0,
            false => self.overtaking + usize::from(is_urgent),
        };
        let waiting = Waiting {
            source,
            len,
            weight: len.div_ceil(self.batch_scale),
            program,
            group,
            is_urgent,
            recipient,
        };
        self.queues[usize::from(is_urgent)].push_back(group, waiting);
    }

    /// Frees an encoding that nobody holds.
    pub(super) fn release(&mut self, backend: &mut dyn Backend, state: StateId, is_urgent: bool) {
        backend.release(state);
        self.issued[usize::from(is_urgent)] -= 1;
        self.full_since = None;
    }

    pub(super) fn drop_cancelled(&mut self) {
        for queue in &mut self.queues {
            queue.sweep(|waiting| with_reply!(&waiting.recipient, |reply| reply.is_cancelled()));
        }
    }

    /// If the next source waits for a caller to drop an encoding: for how long at most.
    pub(super) fn held_for(&self) -> Option<Duration> {
        let left = self.full_since.and_then(|since| RELEASE_WAIT.checked_sub(since.elapsed()));
        let gives_way = self.next_queue().is_none().then_some(RELEASE_WAIT);
        left.filter(|_| self.issued != [0; 2]).or(gives_way)
    }

    /// The queue whose turn it is. There is none while ordinary sources wait for an urgent decoding.
    fn next_queue(&self) -> Option<usize> {
        let [ordinary, urgent] = self.queues.each_ref().map(|queue| !queue.is_empty());
        match (ordinary && self.overtaking >= MAX_OVERTAKING, urgent) {
            (true, _) => Some(0),
            (false, true) => Some(1),
            (false, false) => (self.issued[1] == 0).then_some(0),
        }
    }

    /// Runs as many sources as the limits allow, of the groups that the `decoder` is not behind with.
    /// While that is at work, a source that finds no room waits for what it will release.
    pub(super) fn round(
        &mut self,
        device: &mut Timed<'_>,
        limits: &mut Limits,
        mut decoder: Option<&mut Decoder>,
    ) {
        let decoding = decoder.as_ref().is_some_and(|decoder| !decoder.is_idle());
        if let Some(since) = self.full_since.as_mut().filter(|_| decoding) {
            *since = Instant::now();
        }
        let held = (self.full_since.is_some() && decoding) || self.held_for().is_some();
        let was_stuck = std::mem::take(&mut self.is_stuck) && limits.is_exclusive;
        let Some(queue) = self.next_queue().filter(|_| !held) else { return };
        let is_behind = |group| decoder.as_ref().is_some_and(|it| it.is_behind_with(group));
        let batch = take_batch(&mut self.queues[queue], limits.source_rows, is_behind);
        if batch.is_empty() {
            return;
        }
        let mut states = Vec::new();
        let error = match self.run(device, &batch, &mut states) {
            Ok(values) => {
                self.full_since = None;
                self.overtaking *= queue;
                let mut rests = Vec::from_iter(values.iter().map(Vec::as_slice));
                let mut states = states.into_iter();
                for waiting in batch {
                    self.deliver(waiting, states.next(), &mut rests, decoder.as_deref_mut());
                }
                return;
            }
            Err(error) => error,
        };
        states.into_iter().for_each(|(state, ..)| device.backend.release(state));
        if !matches!(error, Error::OutOfMemory(_)) || (was_stuck && batch.len() == 1 && !decoding) {
            let error = failed_alone(error);
            for waiting in batch {
                with_reply!(waiting.recipient, |reply| reply.send(Err(error.clone())));
            }
            return;
        }
        let (count, rows) = (batch.len(), batch.iter().map(|waiting| waiting.weight).sum());
        for waiting in batch.into_iter().rev() {
            self.queues[queue].push_front(waiting.group, waiting);
        }
        if count > 1 {
            (limits.source_rows, self.is_stuck) = (halve(rows, "rows of input"), was_stuck);
        } else {
            self.full_since.get_or_insert_with(Instant::now);
            self.is_stuck = !decoding && self.held_for().is_none();
        }
    }

    /// Returns the outputs of a forward graph. Any other adds each source's state, with its rows and
    /// width, to `states`.
    fn run(
        &self,
        device: &mut Timed<'_>,
        batch: &[Waiting],
        states: &mut Vec<(StateId, usize, usize)>,
    ) -> Result<Values> {
        let (program, graph) = &self.programs[batch[0].program];
        let mut sequences = Vec::with_capacity(batch.len());
        for waiting in batch {
            if waiting.program >= self.forward {
                let (stored, kv) =
                    graph.stored().zip(graph.cache(Cache::CrossAttention)).ok_or_else(|| {
                        Error::Graph(
                            "an encoder must store its output and write keys and values".into(),
                        )
                    })?;
                let (rows, width) = (graph.sequence_len(stored.rows, waiting.len), stored.width);
                let spec = StateSpec::EncoderOutput { rows, width, kv };
                states.push((device.backend.allocate(spec)?, rows, width));
            }
            let encoder_output = states.last().map(|&(state, ..)| state);
            sequences.push(Sequence { encoder_output, ..waiting.source.sequence() });
        }
        Ok(device.encode(*program, &Batch { sequences, ..Batch::default() })?.values)
    }

    /// Hands on a source's `state`, or else takes its rows off the front of each of the `outputs`.
    fn deliver(
        &mut self,
        Waiting { len, program, is_urgent, recipient, .. }: Waiting,
        state: Option<(StateId, usize, usize)>,
        outputs: &mut [&[f32]],
        decoder: Option<&mut Decoder>,
    ) {
        let encoding = state.map(|(state, rows, width)| {
            self.issued[usize::from(is_urgent)] += 1;
            let owner = Arc::clone(&self.owner);
            Encoding(Arc::new(Stored { state, rows, width, is_urgent, owner }))
        });
        match (recipient, encoding, decoder) {
            (Recipient::Values(_, reply), ..) => {
                let graph = &self.programs[program].1;
                let sizes = graph.nodes().iter().filter_map(|node| {
                    Some(node.op.output_width()? * graph.sequence_len(node.rows, len))
                });
                let values = sizes.zip(outputs).filter_map(|(size, rest)| rest.split_off(..size));
                reply.send(Ok(values.map(Vec::from).collect()));
            }
            (Recipient::Caller(reply), Some(encoding), _) => reply.send(Ok(encoding)),
            (Recipient::Decoder(request, reply), encoding, Some(decoder)) => {
                decoder.accept(Decode { encoding, ..*request }, reply);
            }
            (recipient, ..) => with_reply!(recipient, |reply| reply.send(Err(no_decoder()))),
        }
    }
}

pub(super) fn no_decoder() -> Error {
    Error::Request("the model has no decoder".into())
}

/// One source of each group in turn, but for the groups that are `skipped`, up to `most` rows.
fn take_batch(
    queue: &mut FairQueue<Waiting>,
    most: usize,
    skipped: impl Fn(GroupId) -> bool,
) -> Vec<Waiting> {
    let (mut batch, mut rows, mut place) = (Vec::<Waiting>::new(), 0, 0);
    while let Some(next) = queue.get(place) {
        if skipped(next.group) {
            place += 1;
            continue;
        }
        rows += next.weight;
        if batch.first().is_some_and(|first| rows > most || next.program != first.program) {
            break;
        }
        batch.extend(queue.take(place));
    }
    batch
}
