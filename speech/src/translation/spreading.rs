//! Cuts a translation into cues and lines, at the best breaks near given proportions.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::format::{break_cost, continues, is_forbidden, is_unspaced, line_width, one_line};

/// What a break costs for each square of the columns that it is away from its place. At ten columns,
/// it is as bad as one between any two words.
const DISTANCE: f64 = 0.1;
/// How many words to each side of its place a break may move.
const REACH: usize = 12;

/// What `text` may be broken between, each with any space before it.
pub(super) fn words(text: &str) -> Vec<&str> {
    let (mut words, mut start) = (Vec::new(), 0);
    let mut bounds = text.split_word_bound_indices().peekable();
    while let Some((at, piece)) = bounds.next() {
        let (word, rest) = (&text[start..at], bounds.peek().map_or("", |(_, next)| next));
        let is_space = piece.trim_matches(' ').is_empty();
        let next = if is_space { &text[at..at + piece.len() + rest.len()] } else { piece };
        let is_bound = is_space || word.ends_with(is_unspaced) || piece.starts_with(is_unspaced);
        let is_joined = |word, next| continues(word, next) || is_forbidden(word, next);
        // A quotation mark after a space opens the word that follows it.
        if is_bound
            && !word.trim().is_empty()
            && (is_space && rest == "\"" || !is_joined(word, next))
        {
            words.push(word);
            start = at;
        }
    }
    words.extend(Some(&text[start..]).filter(|rest| !rest.is_empty()));
    words
}

pub(super) fn last_word(text: &str) -> &str {
    text.rsplit(' ').next().unwrap_or(text)
}

/// A piece of `text` for each of the `shares`. If there are too few words, the last are empty.
pub(super) fn spread(text: &str, shares: &[usize]) -> Vec<String> {
    let text =
        Vec::from_iter(one_line(text).split(' ').filter(|it| !it.is_empty()).map(str::to_owned))
            .join(" ");
    let words = words(&text);
    let cuts = cuts(&words, &shares[..shares.len().min(words.len())], 0, usize::MAX);
    let pieces = cuts.windows(2).map(|cut| words[cut[0]..cut[1]].concat().trim().to_owned());
    pieces.chain(std::iter::repeat(String::new())).take(shares.len()).collect()
}

/// Where the lines after the first start, in bytes. That one starts after `indent` columns.
pub(super) fn line_breaks(text: &str, indent: usize) -> Vec<usize> {
    let (words, limit) = (words(text), line_width(text));
    let fewest = (indent + text.width()).div_ceil(limit + 1).max(1);
    let fits = |cuts: &Vec<usize>| {
        let width = |cut: &[usize]| words[cut[0]..cut[1]].concat().trim().width();
        cuts.windows(2).all(|cut| width(cut) + if cut[0] == 0 { indent } else { 0 } <= limit)
    };
    let layouts = (fewest..fewest + 3)
        .map(|lines| cuts(&words, &vec![1; lines.min(words.len())], indent, limit));
    let best = layouts.clone().find(fits).or_else(|| layouts.clone().next()).unwrap_or_default();
    let start = |&cut: &usize| text.len() - words[cut..].concat().trim_start().len();
    best.iter().filter(|&&cut| cut > 0 && cut < words.len()).map(start).collect()
}

/// The first word of each piece, and then the number of words. No piece is empty, and a piece is wider
/// than `limit` only if it must be.
fn cuts(words: &[&str], shares: &[usize], indent: usize, limit: usize) -> Vec<usize> {
    let mut columns = vec![0];
    columns.extend(words.iter().scan(indent, |reached, word| {
        *reached += word.width();
        Some(*reached)
    }));
    let (total, mut share) = (shares.iter().sum::<usize>().max(1), 0);
    // For each cut, its candidates: a word, the least cost so far, and the candidate before.
    let mut candidates = vec![vec![(0, 0.0, 0)]];
    for (index, own) in (1..).zip(shares) {
        share += own;
        let place = (columns[words.len()] * share) as f64 / total as f64;
        let before = &candidates[index - 1];
        let latest = words.len() - (shares.len() - index);
        let earliest = if index == shares.len() { latest } else { before[0].0 + 1 };
        let nearest = columns.partition_point(|&end| (end as f64) < place).clamp(earliest, latest);
        let candidate = |cut: usize| {
            let of_break = words.get(cut).map_or(0.0, |next| break_cost(words[cut - 1], next, 0.0));
            let own = of_break + DISTANCE * (columns[cut] as f64 - place).powi(2);
            let ways = before.iter().enumerate().filter(|(_, way)| way.0 < cut).map(
                |(way, &(start, cost, _))| {
                    let width =
                        columns[cut] - columns[start] - usize::from(words[start].starts_with(' '));
                    (cut, cost + own + 1000.0 * width.saturating_sub(limit) as f64, way)
                },
            );
            ways.min_by(|a, b| a.1.total_cmp(&b.1))
        };
        let near = nearest.saturating_sub(REACH).max(earliest)..=latest.min(nearest + REACH);
        candidates.push(near.filter_map(candidate).collect());
    }
    let (mut cuts, mut way) = (Vec::new(), 0);
    for candidates in candidates.iter().rev() {
        cuts.push(candidates[way].0);
        way = candidates[way].2;
    }
    cuts.reverse();
    cuts
}
