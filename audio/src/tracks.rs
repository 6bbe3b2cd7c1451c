//! Selects one of a file's audio tracks.
//!
//! The choice goes by the tracks' labels, and not by which can be decoded: another track may be an
//! unlabelled commentary or dub.

use crate::{ErrorKind, language_code};

/// How many tracks a message lists, and how many characters of a title or a tag it quotes.
const MAX_LISTED: usize = 32;
const MAX_QUOTED: usize = 40;
/// The starts of the words by which a title says that a track is a commentary or a description.
const EXTRAS: [&str; 6] = ["comment", "coment", "kommentar", "коммент", "descri", "deskri"];

/// Which audio track to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TrackChoice {
    /// The main track in any of these languages, or else the one that a player would choose.
    Preferring(Vec<String>),
    /// This one, counting the audio tracks from 1.
    Number(usize),
    /// The main track in this language.
    Language(String),
}

impl Default for TrackChoice {
    fn default() -> Self {
        Self::Preferring(Vec::new())
    }
}

/// An audio track's metadata.
#[derive(Default)]
pub(crate) struct TrackLabels {
    pub(crate) language: String,
    pub(crate) title: String,
    pub(crate) is_default: bool,
    pub(crate) is_disabled: bool,
    /// Whether it is flagged as a commentary, or as a description of the picture.
    pub(crate) is_extra: bool,
    /// The index of a track that is declared to hold the same sound in a commoner codec.
    pub(crate) fallback: Option<usize>,
}

/// One of a container's audio tracks, or why it cannot be decoded.
pub(crate) struct Candidate<T> {
    pub(crate) labels: TrackLabels,
    pub(crate) track: Result<T, ErrorKind>,
}

#[derive(Default)]
pub(crate) struct TrackSelector {
    choice: TrackChoice,
    /// Says which track was chosen, if there were several.
    pub(crate) note: Option<String>,
    /// That track's number.
    pub(crate) number: Option<usize>,
}

impl TrackSelector {
    pub(crate) fn new(choice: TrackChoice) -> Self {
        Self { choice, note: None, number: None }
    }

    /// For a container that has one track, and no labels.
    pub(crate) fn only<T>(&mut self, track: Result<T, ErrorKind>) -> Result<T, ErrorKind> {
        self.choose(vec![Candidate { labels: TrackLabels::default(), track: Ok(track?) }])
    }

    pub(crate) fn choose<T>(&mut self, mut candidates: Vec<Candidate<T>>) -> Result<T, ErrorKind> {
        if candidates.is_empty() {
            return Err(ErrorKind::NoAudio);
        }
        let tracks = list(&candidates);
        let Some(mut index) = self.best(&Vec::from_iter(candidates.iter().map(|o| &o.labels)))
        else {
            let wanted = match &self.choice {
                TrackChoice::Number(number) => number.to_string(),
                TrackChoice::Language(tag) => format!("in the language {}", quote(tag.as_bytes())),
                TrackChoice::Preferring(_) => unreachable!("any track will do"),
            };
            return Err(ErrorKind::NoSuchTrack { wanted, tracks });
        };
        let is_decodable = |&index: &usize| candidates.get(index).is_some_and(|o| o.track.is_ok());
        if !is_decodable(&index) && !matches!(self.choice, TrackChoice::Number(_)) {
            index = candidates[index].labels.fallback.filter(is_decodable).unwrap_or(index);
        }
        let (number, is_alone) = (index + 1, candidates.len() == 1);
        let track = candidates.swap_remove(index).track;
        if is_alone {
            return track;
        }
        self.number = Some(number);
        self.note = Some(format!("reading audio track {number} of these: {tracks}"));
        track.map_err(|cause| ErrorKind::BadTrack { number, cause: Box::new(cause), tracks })
    }

    fn best(&self, tracks: &[&TrackLabels]) -> Option<usize> {
        let best_of = |suits: &dyn Fn(&TrackLabels) -> bool| {
            let suitable = tracks.iter().enumerate().filter(|(_, track)| suits(track));
            let rank =
                |track: &TrackLabels| (track.is_disabled, !track.is_default, track.is_extra());
            suitable.min_by_key(|(_, track)| rank(track)).map(|(index, _)| index)
        };
        let main_in = |languages: &[String]| {
            best_of(&|track| !track.is_extra() && languages.iter().any(|each| track.is_in(each)))
        };
        match &self.choice {
            TrackChoice::Preferring(languages) => main_in(languages).or(best_of(&|_| true)),
            TrackChoice::Number(number) => number.checked_sub(1).filter(|&i| i < tracks.len()),
            TrackChoice::Language(language) => {
                // So that one choice serves a folder of films and plain recordings.
                let is_untagged =
                    matches!(tracks, [only] if language_code(&only.language).is_none());
                main_in(std::slice::from_ref(language))
                    .or(best_of(&|track| is_untagged || track.is_in(language)))
            }
        }
    }
}

impl TrackLabels {
    fn is_in(&self, language: &str) -> bool {
        language_code(&self.language).is_some_and(|own| language_code(language) == Some(own))
    }

    fn is_extra(&self) -> bool {
        let title = self.title.to_lowercase();
        self.is_extra || EXTRAS.iter().any(|word| title.contains(word))
    }
}

/// A tag or a title from a file, which may be padded with zeros.
pub(crate) fn text(bytes: &[u8]) -> String {
    let bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]).into_owned()
}

fn quote(bytes: &[u8]) -> String {
    let is_plain = |c: &char| !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}');
    text(bytes).chars().filter(is_plain).take(MAX_QUOTED).collect()
}

/// Such as `1 (eng, default), 2 (ger, "Kommentar")`.
fn list<T>(candidates: &[Candidate<T>]) -> String {
    let describe = |(Candidate { labels, track }, number): (&Candidate<T>, usize)| {
        let language = Some(quote(labels.language.as_bytes())).filter(|tag| !tag.is_empty());
        let facts = [
            language.or(Some("und".into())),
            (!labels.title.is_empty()).then(|| format!("\"{}\"", quote(labels.title.as_bytes()))),
            labels.is_default.then(|| "default".into()),
            labels.is_extra.then(|| "commentary or description".into()),
            track.is_err().then(|| "cannot be decoded".into()),
        ];
        format!("{number} ({})", Vec::from_iter(facts.into_iter().flatten()).join(", "))
    };
    let listed = Vec::from_iter(candidates.iter().zip(1..=MAX_LISTED).map(describe)).join(", ");
    if candidates.len() > MAX_LISTED { listed + " and more" } else { listed }
}
