//! Pairs the words of a script with those that were heard.
//!
//! Runs of equal words cut both into short parts, so that time grows linearly. Each part is aligned
//! by dynamic programming, in which a passage that only one side has is an affine gap.

use std::collections::HashMap;
use std::ops::Range;

use super::units::Unit;

/// The words that must be equal at a cut.
const RUN: usize = 4;
/// Of a run that the script has more often, only these many are considered: the nearest.
const MOST_PLACES: usize = 8;
/// The words from one cut to the next: at a run that the script has once, and at any.
const SPACING: [usize; 2] = [100, 600];
/// Of a longer part, only these many words at each end are compared.
const EDGE: usize = 1000;

/// The scores of equal words, of words with nothing in common, and of a word without a partner.
const EQUAL: f32 = 2.0;
const UNLIKE: f32 = -1.0;
const UNPAIRED: f32 = -1.0;
/// Those of each word of a passage that is skipped, and of each of its ends and its place on the other
/// side: between sentences, and within one.
const SKIPPED: f32 = -0.1;
const BORDER: [f32; 2] = [-0.4, -2.0];

/// What became of a word of the script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// With the heard word that has this index.
    Paired(usize),
    /// The model seems to have missed it.
    Unpaired,
    /// It is in a passage that was not heard.
    Skipped,
}

#[derive(Debug)]
pub(super) struct Matches {
    /// One for each word of the script.
    pub fates: Vec<Fate>,
    /// The passages of heard words that the script lacks.
    pub extra: Vec<Range<usize>>,
}

/// How a cell of the table is reached.
#[derive(Clone, Copy, Default)]
enum Step {
    #[default]
    Pair,
    WrittenAlone,
    HeardAlone,
    /// These end a skipped passage.
    WrittenPassage,
    HeardPassage,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    step: Step,
    /// Whether the best skipped passage that ends here, written and heard, began before the last word.
    continues: [bool; 2],
}

pub(super) fn find(written: &[Unit], heard: &[Unit]) -> Matches {
    let mut pairing = Pairing {
        written,
        heard,
        fates: vec![Fate::Skipped; written.len()],
        is_extra: vec![true; heard.len()],
    };
    let mut from = (0, 0);
    for to in cuts(written, heard).into_iter().chain([(written.len(), heard.len())]) {
        pairing.align(&edges(from.0..to.0), &edges(from.1..to.1));
        from = to;
    }
    // A sentence of a word or two is cheaper to leave unpaired than to skip.
    let mut fates = &mut pairing.fates[..];
    for sentence in written.split_inclusive(|unit| unit.ends_sentence) {
        let own = fates.split_off_mut(..sentence.len()).expect("each word has a fate");
        if !own.iter().any(|fate| matches!(fate, Fate::Paired(_))) {
            own.fill(Fate::Skipped);
        }
    }
    let (mut extra, mut reached) = (Vec::new(), 0);
    for run in pairing.is_extra.chunk_by(|a, b| a == b) {
        extra.extend(run[0].then_some(reached..reached + run.len()));
        reached += run.len();
    }
    Matches { fates: pairing.fates, extra }
}

fn edges(part: Range<usize>) -> Vec<usize> {
    part.clone().filter(|&at| at < part.start + EDGE || at + EDGE >= part.end).collect()
}

/// Places in both sides that belong together, in order.
fn cuts(written: &[Unit], heard: &[Unit]) -> Vec<(usize, usize)> {
    let key = |run: &[Unit; RUN]| run.each_ref().map(|unit| unit.key);
    let mut places = HashMap::<_, Vec<usize>>::new();
    for (at, run) in written.array_windows().enumerate() {
        places.entry(key(run)).or_default().push(at);
    }
    // The longest chain of equal runs that rises on both sides, by patience sorting. A link is its two
    // places, whether the run is unique, and the link before it.
    let (mut links, mut ends) =
        (Vec::<(usize, usize, bool, Option<usize>)>::new(), Vec::<usize>::new());
    for (at, run) in heard.array_windows().enumerate() {
        let all = places.get(&key(run)).map_or(&[][..], Vec::as_slice);
        let expected = at as f64 / heard.len() as f64 * written.len() as f64;
        let first =
            all.partition_point(|&place| (place as f64) < expected).saturating_sub(MOST_PLACES / 2);
        for &place in all[first..].iter().take(MOST_PLACES).rev() {
            let length = ends.partition_point(|&end| links[end].0 < place);
            links.push((place, at, all.len() == 1, length.checked_sub(1).map(|last| ends[last])));
            match ends.get_mut(length) {
                Some(end) => *end = links.len() - 1,
                None => ends.push(links.len() - 1),
            }
        }
    }
    let chain =
        std::iter::successors(ends.last().map(|&end| links[end]), |link| Some(links[link.3?]));
    let chain = Vec::from_iter(chain);
    // One run may be equal by chance, and three in a row are not.
    let sure = chain.array_windows().rev().filter(|[c, _, a]| (c.0 - a.0, c.1 - a.1) == (2, 2));
    let mut cuts = Vec::<(usize, usize)>::new();
    for &[_, (place, at, is_unique, _), _] in sure {
        let last = cuts.last().copied().unwrap_or_default();
        if place.abs_diff(last.0).max(at.abs_diff(last.1)) >= SPACING[usize::from(!is_unique)] {
            cuts.push((place + RUN / 2, at + RUN / 2));
        }
    }
    cuts
}

struct Pairing<'a> {
    written: &'a [Unit],
    heard: &'a [Unit],
    fates: Vec<Fate>,
    is_extra: Vec<bool>,
}

impl Pairing<'_> {
    /// Aligns the words with these indices.
    fn align(&mut self, written: &[usize], heard: &[usize]) {
        let (table, width) = (self.table(written, heard), heard.len() + 1);
        let (mut row, mut column) = (written.len(), heard.len());
        while row + column > 0 {
            let cell = |row: usize, column: usize| table[row * width + column];
            match cell(row, column).step {
                Step::Pair => {
                    (row, column) = (row - 1, column - 1);
                    self.fates[written[row]] = Fate::Paired(heard[column]);
                    self.is_extra[heard[column]] = false;
                }
                Step::WrittenAlone => {
                    row -= 1;
                    self.fates[written[row]] = Fate::Unpaired;
                }
                Step::HeardAlone => {
                    column -= 1;
                    self.is_extra[heard[column]] = false;
                }
                Step::WrittenPassage => {
                    row = (0..row).rfind(|&row| !cell(row + 1, column).continues[0]).unwrap_or(0);
                }
                Step::HeardPassage => {
                    column = (0..column).rfind(|&at| !cell(row, at + 1).continues[1]).unwrap_or(0);
                }
            }
        }
    }

    /// A row for each written word and one more, with a cell for each heard word and one more.
    fn table(&self, written: &[usize], heard: &[usize]) -> Vec<Cell> {
        const NEVER: f32 = f32::NEG_INFINITY;
        let borders = |units: &[Unit], indices: &[usize]| {
            let is_between =
                |at: usize| at == 0 || at == units.len() || units[at - 1].ends_sentence;
            let places = indices.iter().copied().chain([indices.last().map_or(0, |last| last + 1)]);
            Vec::from_iter(places.map(|at| BORDER[usize::from(!is_between(at))]))
        };
        let (row_borders, column_borders) =
            (borders(self.written, written), borders(self.heard, heard));
        let width = heard.len() + 1;
        let mut table = vec![Cell::default(); (written.len() + 1) * width];
        // For each column, the best score, and the best within a skipped passage of the script.
        let (mut scores, mut skipping) = (vec![NEVER; width], vec![NEVER; width]);
        for (row, cells) in table.chunks_mut(width).enumerate() {
            let (mut diagonal, mut left, mut skipping_heard) = (NEVER, NEVER, NEVER);
            for (column, cell) in cells.iter_mut().enumerate() {
                let above = scores[column];
                let opened = [
                    above + row_borders[row.saturating_sub(1)],
                    left + column_borders[column.saturating_sub(1)],
                ];
                cell.continues = [skipping[column] > opened[0], skipping_heard > opened[1]];
                skipping[column] = skipping[column].max(opened[0]) + SKIPPED;
                skipping_heard = skipping_heard.max(opened[1]) + SKIPPED;
                let paired = match (row, column) {
                    (0, 0) => 0.0,
                    (0, _) | (_, 0) => NEVER,
                    _ => {
                        let likeness =
                            self.written[written[row - 1]].likeness(&self.heard[heard[column - 1]]);
                        diagonal + UNLIKE + (EQUAL - UNLIKE) * likeness
                    }
                };
                let others = [
                    (above + UNPAIRED, Step::WrittenAlone),
                    (left + UNPAIRED, Step::HeardAlone),
                    (
                        skipping[column] + row_borders[row] + column_borders[column],
                        Step::WrittenPassage,
                    ),
                    (
                        skipping_heard + column_borders[column] + row_borders[row],
                        Step::HeardPassage,
                    ),
                ];
                let better = |best: (f32, Step), other: (f32, Step)| {
                    if other.0 > best.0 { other } else { best }
                };
                (left, cell.step) = others.into_iter().fold((paired, Step::Pair), better);
                (diagonal, scores[column]) = (above, left);
            }
        }
        table
    }
}
