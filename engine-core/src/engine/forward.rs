//! A model without a decoder: each source passes through a graph once, and its outputs come back.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;

use super::Source;
use super::idle::{self, Wake};
use super::limits::{failed_alone, halve};
use super::profile::{Profile, Timed};
use super::reply::{Pending, Reply};
use super::worker::{QUEUE, Worker};
use crate::backend::{Backend, Batch, Demand, Layout, ProgramId, Sequence};
use crate::graph::{Graph, Op};
use crate::passes::fuse;
use crate::{Error, Result};

/// One source's rows of each `Output` op, in graph order.
pub type Values = Vec<Vec<f32>>;

/// A running model that keeps nothing from run to run. Sources that wait together are batched.
#[derive(Debug)]
pub struct ForwardEngine(Worker<Request>);

enum Request {
    Run(usize, Source, Reply<Values>),
    Profile(Reply<Profile>),
}

struct Waiting {
    graph: usize,
    source: Source,
    len: usize,
    reply: Reply<Values>,
}

struct Scheduler {
    backend: Box<dyn Backend>,
    programs: Vec<(ProgramId, Graph)>,
    profile: Profile,
    waiting: VecDeque<Waiting>,
}

impl ForwardEngine {
    /// Fuses and compiles `graphs`, and starts their scheduler.
    pub fn start(mut backend: Box<dyn Backend>, graphs: Vec<Graph>) -> Result<Self> {
        let compile = |graph: Graph| Ok((backend.compile(graph.clone())?, graph));
        let programs = graphs.into_iter().map(fuse).map(compile).collect::<Result<_>>()?;
        let scheduler =
            Scheduler { backend, programs, profile: Profile::default(), waiting: VecDeque::new() };
        Worker::start(|requests| scheduler.serve(&requests)).map(Self)
    }

    /// Passes `source` through the graph with that index.
    pub fn run(&self, graph: usize, source: Source) -> Pending<Values> {
        self.0.submit(|reply| Request::Run(graph, source, reply))
    }

    /// Where the device's time has gone so far.
    pub fn profile(&self) -> Pending<Profile> {
        self.0.submit(Request::Profile)
    }

    /// The number of requests that are waiting or running.
    pub fn backlog(&self) -> usize {
        self.0.backlog()
    }
}

impl Scheduler {
    fn serve(mut self, requests: &Receiver<Request>) {
        let mut holds_memory = false;
        loop {
            match idle::wait(requests, &*self.backend, holds_memory) {
                Wake::Request(request) => self.accept(request),
                Wake::Trim => {
                    self.backend.set_demand(Demand::Idle);
                    holds_memory = false;
                }
                Wake::Closed => return,
            }
            // A limit that has been lowered holds until the scheduler is next idle.
            let mut limit = self.backend.capabilities().batch_rows;
            while !self.waiting.is_empty() {
                for request in requests.try_iter().take(QUEUE.saturating_sub(self.waiting.len())) {
                    self.accept(request);
                }
                self.waiting.retain(|waiting| !waiting.reply.is_cancelled());
                if self.backend.is_memory_wanted() {
                    self.backend.set_demand(Demand::Idle);
                }
                self.backend.set_demand(Demand::Shared);
                holds_memory = true;
                self.round(&mut limit);
            }
        }
    }

    fn accept(&mut self, request: Request) {
        match request {
            Request::Profile(reply) => reply.send(Ok(self.profile.with_ops(&*self.backend))),
            Request::Run(graph, source, reply) => {
                match Layout::input_len(&self.programs[graph].1, source.input(), 0) {
                    Ok(len) => self.waiting.push_back(Waiting { graph, source, len, reply }),
                    Err(error) => reply.send(Err(error)),
                }
            }
        }
    }

    /// Runs the first source, and those after it that fit within `limit` rows.
    fn round(&mut self, limit: &mut usize) {
        let Some(&Waiting { graph, .. }) = self.waiting.front() else { return };
        let mut rows = 0;
        let fitting = self.waiting.iter().take_while(|waiting| {
            rows += waiting.len;
            rows <= *limit && waiting.graph == graph
        });
        let (count, (program, graph)) = (fitting.count().max(1), &self.programs[graph]);
        let batch = self.waiting.iter().take(count);
        let sequences = batch.clone().map(|each| Sequence::new(each.source.input())).collect();
        let mut device = Timed { backend: &mut *self.backend, profile: &mut self.profile };
        let inputs = Batch { sequences, ..Batch::default() };
        let mut outcome = device.encode(*program, &inputs);
        if count == 1 && matches!(outcome, Err(Error::OutOfMemory(_))) {
            device.backend.set_demand(Demand::Exclusive);
            outcome = device.encode(*program, &inputs).map_err(failed_alone);
            device.backend.set_demand(Demand::Shared);
        }
        match outcome {
            Ok(outputs) => {
                let mut rests = Vec::from_iter(outputs.values.iter().map(Vec::as_slice));
                for Waiting { len, reply, .. } in self.waiting.drain(..count) {
                    reply.send(Ok(next_values(graph, len, &mut rests)));
                }
            }
            Err(Error::OutOfMemory(_)) if count > 1 => {
                *limit = halve(batch.map(|waiting| waiting.len).sum(), "rows of input");
            }
            Err(error) => {
                self.waiting.drain(..count).for_each(|each| each.reply.send(Err(error.clone())));
            }
        }
    }
}

/// Takes the rows of a source of `len` off the front of each output.
fn next_values(graph: &Graph, len: usize, rests: &mut [&[f32]]) -> Values {
    let sizes = graph.nodes().iter().filter_map(|node| match node.op {
        Op::Output { x } => Some(graph.sequence_len(x.rows, len) * x.width),
        _ => None,
    });
    sizes.zip(rests).filter_map(|(size, rest)| rest.split_off(..size).map(Vec::from)).collect()
}
