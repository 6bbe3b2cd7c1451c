//! Derives the options' struct, defaults, setters and table from one list of them.

use std::ops::Range;

use super::{Task, TranscribeOptions};
use crate::Speakers;

/// One option, for a front end that derives its flags or keywords from
/// [`TranscribeOptions::ALL`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct OptionInfo {
    /// The name of its field and its setter.
    pub name: &'static str,
    /// The heading that it is listed under.
    pub group: &'static str,
    /// Its meaning and its default, in sentences.
    pub help: &'static str,
    /// How to set it.
    pub setter: Setter,
}

type Set<T> = fn(TranscribeOptions, T) -> TranscribeOptions;

/// An option's setter, by the kind of value that it takes.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant's type says it")]
pub enum Setter {
    Switch(Set<bool>),
    Count(Set<usize>),
    Number(Set<f32>),
    Seconds(Set<f64>),
    Threshold(Set<Option<f32>>),
    Text(Set<String>),
    Task(Set<Task>),
    Languages(Set<Vec<String>>),
    Speakers(Set<Speakers>),
    Names(Set<Vec<String>>),
    Tokens(Set<Vec<u32>>),
    Numbers(Set<Vec<f32>>),
    Clips(Set<Vec<Range<f64>>>),
}

/// For a variant of [`Setter`], the type of a setter's argument, or the conversion of one.
macro_rules! argument {
    (Switch) => { bool };
    (Count) => { usize };
    (Number) => { f32 };
    (Seconds) => { f64 };
    (Threshold) => { impl Into<Option<f32>> };
    (Text) => { impl Into<String> };
    (Task) => { Task };
    (Languages) => { impl IntoIterator<Item: Into<String>> };
    (Speakers) => { impl Into<Speakers> };
    (Names) => { impl IntoIterator<Item: Into<String>> };
    (Tokens) => { impl IntoIterator<Item = u32> };
    (Numbers) => { impl IntoIterator<Item = f32> };
    (Clips) => { impl IntoIterator<Item = Range<f64>> };
    (Text $value:ident) => { Into::<String>::into($value).into() };
    (Languages $value:ident) => { $value.into_iter().map(Into::into).collect() };
    (Speakers $value:ident) => { Some($value.into()) };
    (Names $value:ident) => { argument!(Languages $value) };
    (Tokens $value:ident) => { Vec::from_iter($value) };
    (Numbers $value:ident) => { Vec::from_iter($value) };
    (Clips $value:ident) => { Vec::from_iter($value) };
    ($kind:ident $value:ident) => { $value.into() };
}

/// Each option is written `name(kind of setter): type of field = default;`.
macro_rules! declare {
    ($(#[doc = $about:literal])+ $($group:literal {
        $($(#[doc = $help:literal])+ $name:ident($kind:ident): $field:ty = $default:expr;)+
    })+) => {
        $(#[doc = $about])+
        #[derive(Clone, Debug)]
        pub struct TranscribeOptions {
            $($(
                #[doc = concat!("For a model to read. It is set by [`", stringify!($name), "()`](Self::", stringify!($name), "()).")]
                pub $name: $field,
            )+)+
            pub(crate) cancellation: Cancellation,
            /// The names of the options whose setters have been called.
            given: Vec<&'static str>,
        }

        impl Default for TranscribeOptions {
            fn default() -> Self {
                let cancellation = Cancellation::default();
                Self { $($($name: $default,)+)+ cancellation, given: Vec::new() }
            }
        }

        impl TranscribeOptions {
            /// Every option but [`cancel_when`](Self::cancel_when).
            pub const ALL: &[OptionInfo] = &[$($(OptionInfo {
                name: stringify!($name),
                group: $group,
                help: concat!($($help),+).trim_ascii(),
                setter: Setter::$kind(Self::$name),
            },)+)+];

            $($(
                $(#[doc = $help])+
                #[must_use]
                pub fn $name(mut self, value: argument!($kind)) -> Self {
                    self.$name = argument!($kind value);
                    self.given.push(stringify!($name));
                    self
                }
            )+)+
        }
    };
}

pub(super) use {argument, declare};
