//! Scoring how well a document answers a query, with a cross-encoder.

mod head;

use std::path::Path;
use std::sync::Arc;

use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::{Engine, Group, Model, Pending, Source};
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result, TokenId};

use crate::Transformer;
use crate::build::EncoderGraph;
use crate::embed::module_folders;
use crate::import::Config;
use crate::text::Tokenizer;
use head::Head;

/// A cross-encoder, running on one device.
#[derive(Debug)]
pub struct CrossEncoder {
    engine: Engine,
    tokenizer: Tokenizer,
    head: Arc<Head>,
    width: usize,
    /// The tokens before and after a pair, and how many of the latter go between its texts.
    frame: ([TokenId; 2], usize),
    /// The most tokens of both texts together.
    room: usize,
    /// The id of the first type of token, if the second text has a type of its own.
    first_type: Option<u32>,
}

/// A query's tokens, for all its documents. They take one turn in the scheduler together.
#[derive(Clone, Debug)]
pub struct Query {
    tokens: Vec<TokenId>,
    group: Group,
}

/// How well a document answers a query.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Relevance {
    /// As sentence-transformers gives it: the logit or its sigmoid, as the model's files say.
    pub score: f32,
    /// That sigmoid, from 0 to 1.
    pub probability: f32,
    /// The tokens that the model saw.
    pub tokens: usize,
    /// Whether the pair was too long, and the end of the longer text was left out.
    pub truncated: bool,
}

impl CrossEncoder {
    /// Loads `transformer`, which was imported from `directory`, into `backend`.
    pub fn load(
        directory: &Path,
        transformer: &Transformer,
        mut backend: Box<dyn Backend>,
    ) -> Result<Self> {
        let (graphs, width) =
            (transformer.build_encoder(&mut *backend)?, transformer.spec.encoder.width);
        let (head, tokenizer) =
            (Head::read(directory, width)?, Tokenizer::new(directory, transformer)?);
        let refuse = |what: &str| {
            Err(Error::model(
                directory,
                format!("Latimer does not implement a reranker with {what}"),
            ))
        };
        if !module_folders(directory)?.is_empty() {
            return refuse("further modules in modules.json");
        }
        if tokenizer.settings.get::<String>("truncation_side").is_ok_and(|side| side == "left") {
            return refuse("a truncation_side that is left");
        }
        let Ok(ends @ [_, separator]) = <[TokenId; 2]>::try_from(tokenizer.tokenize("", true)?.ids)
        else {
            return refuse("a tokenizer that does not put one token on each side of a text");
        };
        // RoBERTa's tokenizers double the separator, and give both texts one type.
        let is_doubled = tokenizer.vocabulary()?.token(separator) == Some("</s>");
        let types = transformer.tensors.get("encoder/embeddings_1/weight").map_or(0, Tensor::rows);
        let separators = 1 + usize::from(is_doubled);

        let module = Config::merged(directory, &["sentence_bert_config.json"])?;
        // A tokenizer with no limit states a huge one.
        let stated = module
            .optional::<f64>("max_seq_length")?
            .or(tokenizer.settings.get("model_max_length").ok());
        let most = transformer
            .max_positions()
            .0
            .unwrap_or(usize::MAX)
            .min(stated.map_or(usize::MAX, |most| most as usize));
        Ok(Self {
            engine: Engine::start(backend, Model { forward: graphs, ..Model::default() })?,
            head: head.into(),
            frame: (ends, separators),
            room: most.saturating_sub(2 + separators),
            first_type: (types > 1 && !is_doubled).then_some(transformer.vocabulary_size()? as u32),
            tokenizer,
            width,
        })
    }

    /// The engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Tokenizes a query.
    pub fn query(&self, text: &str) -> Result<Query> {
        Ok(Query { tokens: self.tokens(text)?, group: Group::default().shared() })
    }

    /// Starts to score `document`.
    pub fn score(&self, query: &Query, document: &str) -> Result<Pending<Relevance>> {
        let (document, ([start, separator], separators)) = (self.tokens(document)?, self.frame);
        let lengths = [query.tokens.len(), document.len()];
        let kept = shares(lengths, self.room);
        let first = [&[start], &query.tokens[..kept[0]], &vec![separator; separators]].concat();
        let ids = [&first, &document[..kept[1]], &[separator]].concat();
        let (head, width, tokens) = (Arc::clone(&self.head), self.width, ids.len());
        let (graph, ids) = match self.first_type {
            None => (EncoderGraph::First, ids),
            Some(zero) => {
                let typed = |(index, id)| [id, TokenId(zero + u32::from(index >= first.len()))];
                (EncoderGraph::TypedStates, ids.into_iter().enumerate().flat_map(typed).collect())
            }
        };
        Ok(self.engine.forward(graph as usize, Source::Tokens(ids), &query.group).map(
            move |values| {
                let logit = head.logit(&values[0][..width]);
                let probability = (1.0 + (-logit).exp()).recip();
                let score = if head.has_sigmoid { probability } else { logit };
                Relevance { score, probability, tokens, truncated: kept != lengths }
            },
        ))
    }

    /// Enough of them to show whether `text` must be cut.
    fn tokens(&self, text: &str) -> Result<Vec<TokenId>> {
        Ok(self.tokenizer.tokenize_start(text.chars(), false, self.room.saturating_add(1))?.0.ids)
    }
}

/// The tokens that are kept of two texts with these `lengths`. The longer is cut first, and gets any
/// odd token.
fn shares(lengths: [usize; 2], room: usize) -> [usize; 2] {
    let (shorter, longer) = if lengths[0] > lengths[1] { (1, 0) } else { (0, 1) };
    let mut kept = lengths;
    if lengths[0] + lengths[1] > room {
        kept[shorter] = lengths[shorter].min(room / 2);
        kept[longer] = room - kept[shorter];
    }
    kept
}
