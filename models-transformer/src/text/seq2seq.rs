//! A directory's tokenizer, and the special tokens of each pair of languages.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use latimer_engine_core::{Error, Result, ensure_request};

use super::direction::{Codec, Direction, Frame};
use super::family::Family;
use super::languages;
use super::reserved::{END, Reserved, START};
use super::segmenter::{Piece, Segmenter};
use super::settings::{self, Settings};
use super::target::TargetSegmenter;
use super::task::{Task, TaskKind};
use super::task_info::TaskInfo;

/// A model that must write this many tokens cannot translate a short sentence, so it summarises.
const SHORTEST_SUMMARY: u64 = 8;

/// Turns text into a model's tokens and back, once it is given a [`Direction`].
pub struct Seq2SeqTokenizer {
    file: PathBuf,
    codec: Arc<Codec>,
    family: Family,
    settings: Settings,
    task_info: TaskInfo,
}

/// The languages that a model translates between, as codes that its options take.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SupportedLanguages {
    /// Empty if the model's files do not say.
    pub sources: Vec<String>,
    /// Likewise.
    pub targets: Vec<String>,
    /// Whether it is told what to do by a source prefix, as T5 is. Languages become such a prefix.
    pub is_prompted: bool,
}

impl Seq2SeqTokenizer {
    /// Reads the tokenizer of a Hugging Face or CTranslate2 directory.
    pub fn read(directory: &Path) -> Result<Self> {
        let file = Segmenter::find(directory)?;
        let settings = Settings::read(directory)?;
        let mut reserved = Reserved::default();
        let special = settings.special_tokens();
        reserved.notice(special.iter().chain(&settings.implied_languages()));
        reserved.add(&special);
        let segmenter = Segmenter::read(&file, &mut reserved)?;
        let vocabulary: Option<HashSet<String>> = match segmenter {
            Segmenter::SentencePiece(_) => settings::source_vocabulary(directory)?,
            Segmenter::Pipeline(_) => None,
        };
        reserved.notice(vocabulary.iter().flatten());

        let family = Family::detect(&file, &segmenter, &reserved, &settings)?;
        let keeps_unknown_text = matches!(family, Family::Plain);
        let target = TargetSegmenter::beside(&file);
        let ascii = OnceLock::new();
        let codec = Codec { segmenter, target, reserved, vocabulary, keeps_unknown_text, ascii };
        Ok(Self {
            file,
            codec: Arc::new(codec),
            family,
            settings,
            task_info: TaskInfo::read(directory)?,
        })
    }

    /// The direction and the task that a caller's languages and source `prefix` ask for. There is no
    /// task if they leave it to the text to state one.
    pub(crate) fn assignment(
        &self,
        source: Option<&str>,
        target: Option<&str>,
        prefix: Option<&str>,
    ) -> Result<(Direction, Option<Task>)> {
        let usual = self.usual_kind();
        if !self.is_prompted() || usual == TaskKind::Summary {
            let task = Task::named(prefix.unwrap_or_default(), usual);
            return Ok((self.direction(source, target)?, Some(task)));
        }
        let task = match (source.or(target), prefix) {
            (Some(_), None | Some("")) => {
                Some(Task::between(source, target, &self.task_info.pairs)?)
            }
            (Some(_), Some(_)) => {
                let reason = "this model takes languages or a source prefix, but not both";
                return Err(Error::Request(reason.into()));
            }
            (None, prefix) => prefix.map(|prefix| Task::named(prefix, usual)),
        };
        Ok((self.direction(None, None)?, task))
    }

    /// What the model does with a text when nothing states a task.
    pub(crate) fn usual_task(&self) -> Result<Task> {
        match &self.task_info.pairs[..] {
            [] => Ok(Task::named("", self.usual_kind())),
            pairs => Err(Task::missing(pairs)),
        }
    }

    pub(crate) fn is_prompted(&self) -> bool {
        matches!(self.family, Family::T5 | Family::Gemma(_))
    }

    /// Whether `token` is one of the model's languages.
    pub(crate) fn is_language(&self, token: &str) -> bool {
        self.codec.reserved.languages().contains(token)
    }

    fn usual_kind(&self) -> TaskKind {
        match self.family {
            Family::Marian | Family::MultiTargetMarian(_) => TaskKind::Translation,
            _ if self.task_info.summarises || self.settings.min_length() >= SHORTEST_SUMMARY => {
                TaskKind::Summary
            }
            Family::T5 | Family::Gemma(_) | Family::Bart => TaskKind::Other,
            _ => TaskKind::Translation,
        }
    }

    /// Checks the languages against the model's. Each is the model's own code, or a plain one such
    /// as `de` that fits exactly one of them.
    pub fn direction(
        &self,
        source_lang: Option<&str>,
        target_lang: Option<&str>,
    ) -> Result<Direction> {
        let mut frame = self.frame(source_lang, target_lang)?;
        if self.settings.is_on("add_source_bos") {
            frame.opening.retain(|token| token != START);
        }
        if self.settings.is_on("add_source_eos") {
            frame.closing.retain(|token| token != END);
        }
        if self.settings.lacks_start_token() && !matches!(self.family, Family::Mbart(_)) {
            frame.target_prefix.insert(0, END.to_owned());
        }
        Ok(Direction::new(Arc::clone(&self.codec), frame))
    }

    /// The model's languages.
    pub fn languages(&self) -> SupportedLanguages {
        let fixed = |key| Vec::from_iter(self.settings.text(key).map(languages::two_letters));
        let (sources, targets) = match &self.family {
            Family::Plain | Family::Marian => (fixed("source_lang"), fixed("target_lang")),
            Family::MultiTargetMarian(all) => (fixed("source_lang"), all.plain_codes()),
            Family::T5 | Family::Gemma(_) | Family::Bart => {
                let (mut sources, targets): (Vec<_>, _) =
                    self.task_info.pairs.iter().cloned().unzip();
                sources.dedup();
                (sources, targets)
            }
            Family::Madlad(all)
            | Family::LanguageFirst(all)
            | Family::LegacyNllb(all)
            | Family::Mbart(all) => (all.plain_codes(), all.plain_codes()),
        };
        SupportedLanguages { sources, targets, is_prompted: self.is_prompted() }
    }

    fn frame(&self, source: Option<&str>, target: Option<&str>) -> Result<Frame> {
        Ok(match &self.family {
            Family::Plain | Family::Marian => {
                self.check_fixed("source", source)?;
                self.check_fixed("target", target)?;
                Frame::new(&[], if let Family::Marian = self.family { &[END] } else { &[] }, &[])
            }
            Family::MultiTargetMarian(languages) => {
                self.check_fixed("source", source)?;
                Frame::new(&[languages.token("target", target)?], &[END], &[])
            }
            Family::T5 => {
                refuse_languages(source, target)?;
                Frame::new(&[], &[END], &[])
            }
            Family::Gemma([opening, closing]) => {
                refuse_languages(source, target)?;
                Frame {
                    opening: opening.clone(),
                    closing: closing.clone(),
                    target_prefix: Vec::new(),
                }
            }
            Family::Bart => {
                refuse_languages(source, target)?;
                Frame::new(
                    &[START],
                    &[END],
                    if self.settings.forces_start() { &[START] } else { &[] },
                )
            }
            Family::Madlad(languages) => {
                if source.is_some() {
                    languages.token("source", source)?;
                }
                let opening = self.as_first_word(languages.token("target", target)?)?;
                Frame { opening, ..Frame::new(&[], &[END], &[]) }
            }
            Family::LanguageFirst(languages) => {
                let source = languages.token("source", source)?;
                Frame::new(&[source], &[END], &[languages.token("target", target)?])
            }
            Family::LegacyNllb(languages) | Family::Mbart(languages) => {
                let source = languages.token("source", source)?;
                Frame::new(&[], &[END, source], &[languages.token("target", target)?])
            }
        })
    }

    /// For a language that the model is not told, because it was trained on no other.
    fn check_fixed(&self, role: &str, wanted: Option<&str>) -> Result<()> {
        let Some(wanted) = wanted else { return Ok(()) };
        let Some(own) = self.settings.text(&format!("{role}_lang")) else {
            return Err(Error::Request(format!(
                "this model takes no {role} language, and no tokenizer_config.json says whether \
                 its own is {wanted:?}; leave it out"
            )));
        };
        ensure_request!(
            !languages::is_single(own) || languages::covers(wanted, own),
            "this model's {role} language is {own:?}, not {wanted:?}; choose another model"
        );
        Ok(())
    }

    /// MADLAD was trained with its language token in the text, where a space mark precedes it.
    fn as_first_word(&self, token: &str) -> Result<Vec<String>> {
        Ok(match &self.codec.segmenter.cut(token)?[..] {
            [Piece::Known(space), Piece::Known(_)] => vec![space.clone(), token.to_owned()],
            _ => vec![token.to_owned()],
        })
    }
}

fn refuse_languages(source: Option<&str>, target: Option<&str>) -> Result<()> {
    ensure_request!(
        source.is_none() && target.is_none(),
        "this model has no language tokens; leave the languages out, and state its task in a \
         source prefix such as \"translate English to German: \""
    );
    Ok(())
}

impl fmt::Debug for Seq2SeqTokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Seq2SeqTokenizer");
        fields.field("file", &self.file).field("family", &self.family).finish_non_exhaustive()
    }
}
