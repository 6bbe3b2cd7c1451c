//! The choices that tell one Transformer from another.
//!
//! Whether a layer has biases, a gate, or a stack a final norm, is not among them: that shows in
//! which tensors the importer provides.

use latimer_engine_core::graph::{Activation, Heads};

use crate::{Positions, Rotary};

/// A Transformer. A stack that its family lacks has no layers.
#[derive(Clone, Debug)]
pub struct TransformerSpec {
    /// What the encoder takes.
    pub family: Family,
    /// The encoder's layers.
    pub encoder: StackSpec,
    /// The decoder's layers, which also attend to the encoder's result if there is one.
    pub decoder: StackSpec,
    /// How the embeddings of a source token's factors become one row.
    pub factor_merge: FactorMerge,
    /// Whether the decoder's first embedding is zero, whatever its token.
    pub starts_from_zero: bool,
    /// Multiplies the input of the output layer.
    pub output_scale: f32,
    /// Bounds the logits softly.
    pub output_cap: Option<f32>,
    /// The most tokens that the model was made for, if it says so and has no table of positions.
    pub context: Option<usize>,
    /// The convolutions below a wav2vec2's encoder.
    pub stem: Stem,
    /// In Wav2Vec2-BERT, whose encoder has conformer layers and no stem.
    pub conformer: Option<Conformer>,
    /// The heads whose mean weights align a translation with its source.
    pub alignment: Alignment,
}

/// What a model is for, which decides the front end that drives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Log-mel features, through two convolutions.
    Whisper,
    /// Tokens, each with one or more factors.
    Text,
    /// A decoder alone, which continues text.
    Generator,
    /// An encoder alone, which embeds text.
    Encoder,
    /// Samples, through convolutions and an encoder, to a letter or a blank for each frame.
    Wav2Vec2,
}

/// What the weights of wav2vec2's convolutions do not show.
#[derive(Clone, Debug, Default)]
pub struct Stem {
    /// The stride of each that makes features.
    pub strides: Vec<usize>,
    /// Whether the first alone is normalised, and over time.
    pub norms_over_time: bool,
}

/// What the weights of Wav2Vec2-BERT do not show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conformer {
    /// How many of its relative positions lie before the query.
    pub positions_before: usize,
    /// That of each adapter layer above the encoder.
    pub adapter_stride: usize,
    /// Their feed-forward layers' non-linearity.
    pub adapter_activation: Activation,
}

/// A stack of layers, with the embeddings below it.
#[derive(Clone, Debug)]
pub struct StackSpec {
    /// The number of layers.
    pub layers: usize,
    /// The columns that pass from layer to layer.
    pub width: usize,
    /// The heads of a query.
    pub heads: Heads,
    /// The heads of a key.
    pub kv_heads: usize,
    /// Multiplies attention's scores, in place of one over the root of a head's size.
    pub attention_scale: Option<f32>,
    /// Bounds attention's scores softly.
    pub score_cap: Option<f32>,
    /// What is particular to each layer. It may be empty.
    pub layer_attention: Vec<LayerAttention>,
    /// Whether self-attention's first matmul also makes a sigmoid gate for its result.
    pub gates_attention: bool,
    /// Whether self-attention also covers the encoder's result, in place of cross-attention.
    pub merges_cross: bool,
    /// Whether an encoder's window is shared out between a query's two sides. Otherwise each has all of it.
    pub splits_window: bool,
    /// Whether norms come before or after what they belong to.
    pub norm_placement: NormPlacement,
    /// The norms' epsilon. A norm with a shift is a layer norm, and one without is an RMS norm.
    pub norm_epsilon: f32,
    /// Whether one is added to the stored scale of every norm.
    pub norms_from_one: bool,
    /// The feed-forward layers' non-linearity.
    pub activation: Activation,
    /// How a row learns its position.
    pub positions: Positions,
    /// Multiplies token embeddings.
    pub embedding_scale: f32,
}

/// What may differ from one layer to the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LayerAttention {
    /// The keys that a query of a decoder sees, its own among them. At least one.
    pub window: Option<usize>,
    /// How queries and keys turn with their positions.
    pub rotary: Option<Rotary>,
    /// In place of the stack's [`attention_scale`](StackSpec::attention_scale).
    pub scale: Option<f32>,
    /// In place of the stack's heads of a query, and its number of key heads.
    pub heads: Option<(Heads, usize)>,
    /// The earlier layer whose keys and values it attends to, if it has none of its own.
    pub keys_from: Option<usize>,
    /// If it has linear attention in place of self-attention.
    pub linear: Option<LinearAttention>,
    /// Multiplies the whole layer's result.
    pub output_scale: Option<f32>,
}

/// The heads of a gated delta rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinearAttention {
    /// Those of a query, and of a key.
    pub keys: Heads,
    /// Those of a value.
    pub values: Heads,
}

/// Where a sublayer's norm stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NormPlacement {
    /// `x + f(norm(x))`.
    Before,
    /// `norm(x + f(x))`.
    After,
    /// `x + norm(f(norm(x)))`.
    Around,
    /// `x + attend(norm(x)) + feed(norm(x))`, with one norm for both or one for each.
    Parallel,
}

/// How the embeddings of several factors are merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FactorMerge {
    /// Side by side, in order.
    Concatenate,
    /// Summed.
    Add,
}

/// The first few cross-attention heads of one decoder layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alignment {
    /// The layer.
    pub layer: usize,
    /// How many of its heads.
    pub heads: usize,
}

impl TransformerSpec {
    /// Two stacks, and nothing unusual around them.
    pub(crate) fn new(family: Family, encoder: StackSpec, decoder: StackSpec) -> Self {
        Self {
            family,
            factor_merge: FactorMerge::Concatenate,
            starts_from_zero: false,
            output_scale: 1.0,
            output_cap: None,
            context: None,
            stem: Stem::default(),
            conformer: None,
            alignment: Alignment { layer: decoder.layers.saturating_sub(1), heads: 1 },
            encoder,
            decoder,
        }
    }

    /// One stack, which is the decoder of a generator and otherwise the encoder.
    pub(crate) fn single(family: Family, stack: StackSpec) -> Self {
        let absent = StackSpec { layers: 0, layer_attention: Vec::new(), ..stack.clone() };
        match family {
            Family::Generator => Self::new(family, absent, stack),
            _ => Self::new(family, stack, absent),
        }
    }

    /// Whether its activations exceed the range of float16, as those of T5 and the later Gemmas do.
    pub fn overflows_float16(&self) -> bool {
        matches!(self.decoder.positions, Positions::Buckets { .. })
            || self.decoder.norm_placement == NormPlacement::Around
    }

    /// Its stacks, each with the prefix of its tensors' names.
    pub(crate) fn stacks(&self) -> impl Iterator<Item = (&'static str, &StackSpec)> {
        let both = [("encoder", &self.encoder), ("decoder", &self.decoder)];
        both.into_iter().filter(|(_, stack)| stack.layers > 0)
    }
}

impl Family {
    /// What a model of it is called, and the command that runs one.
    pub(crate) fn description(self) -> (&'static str, &'static str) {
        match self {
            Self::Whisper => ("a Whisper model", "transcribe"),
            Self::Text => ("an encoder-decoder text model", "translate"),
            Self::Generator => ("a decoder-only text model", "generate"),
            Self::Encoder => ("an encoder-only text model", "embed"),
            Self::Wav2Vec2 => ("a wav2vec2 model", "transcribe"),
        }
    }
}

impl StackSpec {
    /// Norms before each sublayer, a table of positions, and nothing unusual.
    pub(crate) fn new(layers: usize, width: usize, heads: Heads, activation: Activation) -> Self {
        Self {
            layers,
            width,
            heads,
            kv_heads: heads.count,
            attention_scale: None,
            score_cap: None,
            layer_attention: Vec::new(),
            gates_attention: false,
            merges_cross: false,
            splits_window: false,
            norm_placement: NormPlacement::Before,
            norm_epsilon: 1e-5,
            norms_from_one: false,
            activation,
            positions: Positions::Table,
            embedding_scale: 1.0,
        }
    }

    /// The length beyond which a sequence turns by other frequencies, if there is one.
    pub(crate) fn rotation_changes(&self) -> Option<usize> {
        self.layer_attention.iter().filter_map(|layer| layer.rotary.as_ref()?.changes_after()).min()
    }

    /// What is particular to `layer`.
    pub(crate) fn layer(&self, layer: usize) -> LayerAttention {
        self.layer_attention.get(layer).cloned().unwrap_or_default()
    }

    /// The heads of a query in `layer`, and its number of key heads.
    pub(crate) fn heads_of(&self, layer: usize) -> (Heads, usize) {
        self.layer(layer).heads.unwrap_or((self.heads, self.kv_heads))
    }

    /// The heads of a key, and of a value.
    pub(crate) fn key_heads(&self) -> Heads {
        Heads { count: self.kv_heads, ..self.heads }
    }
}
