//! `config.json` and its like, read key by key so that an error can name the key. A dot in a
//! key leads into an object.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use latimer_engine_core::formats::read_json;
use latimer_engine_core::graph::Activation;
use latimer_engine_core::tensor::Element;
use latimer_engine_core::{Error, Result};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};

#[derive(Clone, Debug)]
pub(crate) struct Config {
    path: PathBuf,
    values: Map<String, Value>,
}

impl Config {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Ok(Self { values: read_json(path)?, path: path.to_owned() })
    }

    /// Lets the file at `path`, if there is one, override these keys and answer for them all.
    pub(crate) fn overlay(&mut self, path: &Path) -> Result<()> {
        if path.exists() {
            let Self { path, values } = Self::read(path)?;
            self.values.extend(values.into_iter().filter(|(_, value)| !value.is_null()));
            self.path = path;
        }
        Ok(())
    }

    /// The `files` that `directory` has, each overriding those before it.
    pub(crate) fn merged(directory: &Path, files: &[&str]) -> Result<Self> {
        let mut merged = Self { path: directory.to_owned(), values: Map::new() };
        files.iter().try_for_each(|file| merged.overlay(&directory.join(file))).map(|()| merged)
    }

    /// The object at `key`, if there is one.
    pub(crate) fn part(&self, key: &str) -> Result<Option<Self>> {
        Ok(self.optional(key)?.map(|values| Self { path: self.path.clone(), values }))
    }

    /// Gives the keys that are absent, though not those that are null, the values of a JSON object.
    pub(crate) fn with_defaults(mut self, defaults: &str) -> Self {
        let mut values: Map<_, _> = serde_json::from_str(defaults).expect("the table is JSON");
        values.append(&mut self.values);
        Self { values, ..self }
    }

    /// The value of the first of `keys` that has one.
    pub(crate) fn first<T: DeserializeOwned>(&self, keys: &[&str]) -> Result<Option<T>> {
        keys.iter().find_map(|key| self.optional(key).transpose()).transpose()
    }

    /// The same, where one has to.
    pub(crate) fn any<T: DeserializeOwned>(&self, keys: &[&str]) -> Result<T> {
        self.first(keys)?.map_or_else(|| self.get(keys[0]), Ok)
    }

    /// A token's text, which Transformers saves alone or with its flags.
    pub(crate) fn token(&self, key: &str) -> Option<String> {
        self.get(key).or_else(|_| self.get(&format!("{key}.content"))).ok()
    }

    /// Whether `key` has a value other than null.
    pub(crate) fn has(&self, key: &str) -> bool {
        self.get::<IgnoredAny>(key).is_ok()
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.optional(key)?.ok_or_else(|| self.error(format!("{key} is missing")))
    }

    pub(crate) fn get_or<T: DeserializeOwned>(&self, key: &str, default: T) -> Result<T> {
        Ok(self.optional(key)?.unwrap_or(default))
    }

    pub(crate) fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = match key.split_once('.') {
            Some((outer, inner)) => self.values.get(outer).and_then(|outer| outer.get(inner)),
            None => self.values.get(key),
        };
        let value = value.filter(|value| !value.is_null());
        value.map(T::deserialize).transpose().map_err(|error| self.error(format!("{key}: {error}")))
    }

    /// The type that Transformers loads the model in, and so rounds its computed tables to.
    pub(crate) fn element(&self) -> Result<Element> {
        let name = self.optional::<String>("dtype")?.or(self.optional("torch_dtype")?);
        Ok(match name.as_deref() {
            Some("float16") => Element::F16,
            Some("bfloat16") => Element::Bf16,
            _ => Element::F32,
        })
    }

    /// The activation that Transformers calls `name`.
    pub(crate) fn activation(&self, name: &str) -> Result<Activation> {
        Ok(match name {
            "relu" => Activation::Relu,
            "gelu" | "gelu_python" => Activation::Gelu,
            "gelu_new" | "gelu_fast" | "gelu_pytorch_tanh" | "gelu_accurate" => {
                Activation::GeluTanh
            }
            "quick_gelu" => Activation::GeluSigmoid,
            "silu" | "swish" => Activation::Silu,
            "sigmoid" => Activation::Sigmoid,
            "tanh" => Activation::Tanh,
            _ => {
                return Err(
                    self.error(format!("Latimer does not implement the activation {name:?}"))
                );
            }
        })
    }

    pub(crate) fn error(&self, reason: impl Display) -> Error {
        Error::model(&self.path, reason)
    }
}
