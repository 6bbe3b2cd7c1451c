//! A model's settings, under Transformers' names and with its defaults.

use std::path::Path;

use latimer_engine_core::formats::read_json;
use latimer_engine_core::graph::Activation;
use latimer_engine_core::{Error, Result, ensure_request, within};
use latimer_speech::SAMPLE_RATE;
use latimer_speech::mel::{FRAME, HOP, NemoFeatures};
use serde::Deserialize;

/// Far above any published size. It keeps a damaged file from asking for all memory.
const MAX_SIZE: usize = 1 << 16;

/// `config.json`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub(crate) struct Config {
    pub model_type: Head,
    pub encoder_config: EncoderConfig,
    pub vocab_size: Option<usize>,
    pub pad_token_id: Option<usize>,
    pub blank_token_id: usize,
    pub decoder_hidden_size: usize,
    pub num_decoder_layers: usize,
    pub hidden_act: Function,
    pub max_symbols_per_step: usize,
    pub durations: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
pub(crate) enum Head {
    #[serde(rename = "parakeet_ctc")]
    Ctc,
    #[serde(rename = "parakeet_rnnt")]
    Rnnt,
    #[serde(rename = "parakeet_tdt")]
    Tdt,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default)]
pub(crate) struct EncoderConfig {
    pub hidden_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub intermediate_size: usize,
    pub hidden_act: Function,
    pub subsampler_hidden_act: Function,
    pub attention_bias: bool,
    pub convolution_bias: bool,
    pub conv_kernel_size: usize,
    pub subsampling_factor: usize,
    pub subsampling_conv_channels: usize,
    pub subsampling_conv_kernel_size: usize,
    pub subsampling_conv_stride: usize,
    pub num_mel_bins: usize,
    pub scale_input: bool,
}

/// An activation function.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Function {
    Relu,
    Gelu,
    #[serde(alias = "swish")]
    Silu,
}

/// `preprocessor_config.json`, or `feature_extractor` in `processor_config.json`.
#[derive(Deserialize)]
#[serde(default)]
struct FeatureConfig {
    feature_extractor: Option<Box<Self>>,
    preemphasis: Option<f32>,
    sampling_rate: usize,
    hop_length: usize,
    win_length: usize,
    n_fft: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            model_type: Head::Ctc,
            encoder_config: EncoderConfig::default(),
            vocab_size: None,
            pad_token_id: None,
            blank_token_id: 8192,
            decoder_hidden_size: 640,
            num_decoder_layers: 2,
            hidden_act: Function::Relu,
            max_symbols_per_step: 10,
            durations: vec![0, 1, 2, 3, 4],
        }
    }
}

impl Default for EncoderConfig {
    fn default() -> Self {
        Self {
            hidden_size: 1024,
            num_hidden_layers: 24,
            num_attention_heads: 8,
            intermediate_size: 4096,
            hidden_act: Function::Silu,
            subsampler_hidden_act: Function::Relu,
            attention_bias: true,
            convolution_bias: true,
            conv_kernel_size: 9,
            subsampling_factor: 8,
            subsampling_conv_channels: 256,
            subsampling_conv_kernel_size: 3,
            subsampling_conv_stride: 2,
            num_mel_bins: 80,
            scale_input: true,
        }
    }
}

impl Default for FeatureConfig {
    fn default() -> Self {
        Self {
            feature_extractor: None,
            preemphasis: Some(0.97),
            sampling_rate: SAMPLE_RATE as usize,
            hop_length: HOP,
            win_length: FRAME,
            n_fft: NemoFeatures::FFT_LEN,
        }
    }
}

impl Config {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let config: Self = read_json(path)?;
        config.check().map_err(|error| Error::model(path, error))?;
        Ok(config)
    }

    /// The number of tokens, with the blank.
    pub(crate) fn vocabulary(&self) -> usize {
        self.vocab_size.unwrap_or(if self.model_type == Head::Ctc { 1025 } else { 8193 })
    }

    pub(crate) fn blank(&self) -> usize {
        match self.model_type {
            Head::Ctc => self.pad_token_id.unwrap_or(1024),
            Head::Rnnt | Head::Tdt => self.blank_token_id,
        }
    }

    fn check(&self) -> Result<()> {
        let encoder = &self.encoder_config;
        for (name, value, most) in [
            ("hidden_size", encoder.hidden_size, MAX_SIZE / 4),
            ("num_hidden_layers", encoder.num_hidden_layers, 1024),
            ("num_attention_heads", encoder.num_attention_heads, MAX_SIZE),
            ("intermediate_size", encoder.intermediate_size, MAX_SIZE),
            ("conv_kernel_size", encoder.conv_kernel_size, 255),
            ("subsampling_conv_channels", encoder.subsampling_conv_channels, MAX_SIZE),
            ("subsampling_conv_kernel_size", encoder.subsampling_conv_kernel_size, 255),
            ("num_mel_bins", encoder.num_mel_bins, 256),
            ("vocab_size", self.vocabulary(), 16 * MAX_SIZE),
            ("decoder_hidden_size", self.decoder_hidden_size, MAX_SIZE),
            ("num_decoder_layers", self.num_decoder_layers, 1024),
            ("max_symbols_per_step", self.max_symbols_per_step, 100),
            ("the number of durations", self.durations.len(), 100),
        ] {
            within(name, [value], 1..=most)?;
        }
        within("a duration", self.durations.iter().copied(), 0..=1000)?;
        within("the blank's id", [self.blank()], 0..=self.vocabulary() - 1)?;
        ensure_request!(
            encoder.hidden_size.is_multiple_of(encoder.num_attention_heads)
                && encoder.hidden_size.is_multiple_of(2),
            "hidden_size must be even, and a multiple of num_attention_heads"
        );
        ensure_request!(
            encoder.conv_kernel_size % 2 == 1 && encoder.subsampling_conv_kernel_size % 2 == 1,
            "conv_kernel_size and subsampling_conv_kernel_size must be odd"
        );
        ensure_request!(
            encoder.subsampling_conv_stride == 2
                && [2, 4, 8, 16].contains(&encoder.subsampling_factor),
            "Latimer implements a subsampling_factor of 2, 4, 8 or 16, with a subsampling_conv_stride of 2"
        );
        ensure_request!(
            self.model_type == Head::Ctc || self.hidden_act == Function::Relu,
            "Latimer implements only relu as the joint network's hidden_act"
        );
        Ok(())
    }
}

impl From<Function> for Activation {
    fn from(function: Function) -> Self {
        match function {
            Function::Relu => Self::Relu,
            Function::Gelu => Self::Gelu,
            Function::Silu => Self::Silu,
        }
    }
}

/// The features that the model in `directory` takes. As in Transformers, the processor's file goes first.
pub(crate) fn read_features(directory: &Path, mels: usize) -> Result<NemoFeatures> {
    let read = |name| {
        let path = directory.join(name);
        path.exists().then(|| read_json::<FeatureConfig>(&path)).transpose()
    };
    let settings = match read("processor_config.json")?.and_then(|it| it.feature_extractor) {
        Some(settings) => *settings,
        None => read("preprocessor_config.json")?.unwrap_or_default(),
    };
    let sizes = |it: &FeatureConfig| [it.sampling_rate, it.hop_length, it.win_length, it.n_fft];
    let usual = sizes(&FeatureConfig::default());
    if sizes(&settings) != usual {
        let reason = format!(
            "Latimer implements only a sampling_rate, hop_length, win_length and n_fft of {usual:?}"
        );
        return Err(Error::model(directory, reason));
    }
    Ok(NemoFeatures::new(mels, settings.preemphasis.unwrap_or(0.0)))
}
