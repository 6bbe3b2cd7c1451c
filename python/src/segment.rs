//! Segments, which go to Python as dictionaries and come back as objects, to be laid out.

use latimer::{FormatOptions, Formatter};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::options::{self, named, parsed};

/// Declares a struct with the fields of one of the crate's, and the conversions between them.
macro_rules! mirror {
    ($name:ident { $($field:ident: $type:ty),+ $(,)? } $($list:ident: $item:ty)?) => {
        #[derive(FromPyObject, IntoPyObject)]
        pub(crate) struct $name {
            $($field: $type,)+
            $($list: Vec<$item>,)?
        }

        impl From<latimer::$name> for $name {
            fn from(own: latimer::$name) -> Self {
                Self {
                    $($field: own.$field,)+
                    $($list: own.$list.into_iter().map(Into::into).collect(),)?
                }
            }
        }

        impl From<$name> for latimer::$name {
            fn from(given: $name) -> Self {
                let mut own = Self::default();
                $(own.$field = given.$field;)+
                $(own.$list = given.$list.into_iter().map(Into::into).collect();)?
                own
            }
        }
    };
}

mirror!(Word { text: String, start: f64, end: f64, probability: f32 });

mirror!(Segment {
    id: usize,
    seek: usize,
    start: f64,
    end: f64,
    text: String,
    tokens: Vec<u32>,
    temperature: f32,
    avg_logprob: f32,
    compression_ratio: f32,
    no_speech_prob: f32,
    language: String,
    channel: Option<usize>,
    speaker: Option<String>,
    unspoken: bool,
} words: Word);

named!(FormatOptions {
    max_line_width: usize,
    max_line_count: usize,
    max_words_per_line: usize,
    highlight_words: bool,
    segment_cues: bool,
    recording_name: String,
});

/// A transcript as the content of a file.
#[pyfunction]
pub(crate) fn lay_out(
    segments: Vec<Segment>,
    language: &str,
    warnings: Vec<String>,
    format: String,
    options: &Bound<'_, PyDict>,
) -> PyResult<String> {
    let mut formatter = Formatter::new(parsed(format)?, &options::read(options)?);
    let text: String =
        segments.into_iter().map(|segment| formatter.segment(&segment.into())).collect();
    Ok(text + &formatter.finish_with_warnings(language, &warnings))
}
