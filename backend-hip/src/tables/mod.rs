//! Turns a batch into the one buffer of words that kernels read it from.
//!
//! The buffer holds a program's [`Table`]s, whose sizes are part of the run's [`Shape`], and then
//! the *lists*: slots, masks and tokens, which tables refer to and which may be any length.

mod rows;
mod searches;
mod selections;
mod tasks;

pub(crate) use rows::Destination;
pub(crate) use selections::SelectParams;
pub(crate) use tasks::Task;

use bytemuck::Pod;
use latimer_engine_core::backend::{Batch, Layout};
use latimer_engine_core::graph::{Cache, Keys, Rows};
use latimer_engine_core::{Result, ensure_request};

use crate::kernels::{MAX_INDEX, MAX_PARTS};
use crate::memory::States;
use crate::program::{Program, Results, Table};

/// Keys are not cut into parts of fewer than about these.
const PART_KEYS: usize = 192;

/// All that a program's launches depend on. Everything else they read from device memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Shape(Vec<usize>);

/// Where tables are made. A large step would spend much of its time getting fresh memory.
#[derive(Default)]
pub(crate) struct Buffers {
    words: Vec<u32>,
    lists: Lists,
}

/// Where a table is in the buffer.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// In bytes.
    pub offset: usize,
    pub entries: usize,
    /// How many of them one launch takes. Only attention tasks are ever shared out.
    pub per_launch: usize,
}

/// The buffer of one run.
pub(crate) struct Tables<'a> {
    program: &'a Program,
    words: &'a [u32],
    /// One for each of the program's tables.
    places: Vec<Place>,
    lists: usize,
    /// For the KV cache, and for encoder outputs.
    most_parts: [usize; 2],
    layout: &'a Layout,
}

impl<'a> Tables<'a> {
    pub(crate) fn new(
        program: &'a Program,
        batch: &Batch<'_>,
        layout: &'a Layout,
        states: &States,
        results: &Results,
        Buffers { words, lists }: &'a mut Buffers,
    ) -> Result<Self> {
        let longest = program.rows.iter().map(|&rows| layout.rows(rows)).max().unwrap_or(0);
        ensure_request!(
            batch.sequences.iter().all(|s| s.position.saturating_add(longest) <= MAX_INDEX),
            "rows and positions on a GPU must be below {MAX_INDEX}"
        );

        words.clear();
        lists.0.clear();
        let (mut writer, mut places) =
            (Writer { batch, layout, states, results, lists }, Vec::new());
        for table in &program.tables {
            let start = words.len();
            let entries = writer.write(table, words)?;
            let cost = match table {
                Table::Tasks(tasks) => tasks.cut.cost(&words[start..], program.attention_width),
                _ => 0,
            };
            let per_launch = program.launch_limit.per_launch(entries, cost);
            places.push(Place { offset: start * size_of::<u32>(), entries, per_launch });
            // Entries may hold addresses, which must be aligned.
            words.resize(words.len().next_multiple_of(4), 0);
        }
        let lists = words.len();
        words.extend_from_slice(&writer.lists.0);
        ensure_request!(words.len() <= MAX_INDEX, "the batch is too large for a GPU; split it");

        let longest =
            |cache| (0..layout.sequences()).map(|s| layout.keys(cached(cache), s).0).max();
        // A growing sequence changes its number of parts, and so its shape, only twice.
        let own = match longest(Cache::SelfAttention).unwrap_or(0) / PART_KEYS {
            0 => 1,
            1..4 => 4,
            _ => MAX_PARTS,
        };
        let cross =
            longest(Cache::CrossAttention).unwrap_or(0).div_ceil(PART_KEYS).clamp(1, MAX_PARTS);
        Ok(Self { program, words, places, lists, most_parts: [own, cross], layout })
    }

    pub(crate) fn words(&self) -> &[u32] {
        self.words
    }

    pub(crate) fn find(&self, table: &Table) -> Place {
        let index = self.program.tables.iter().position(|listed| listed == table);
        self.places[index.expect("`tables_of` lists what a node reads")]
    }

    /// The byte offset of the lists.
    pub(crate) fn lists(&self) -> usize {
        self.lists * size_of::<u32>()
    }

    /// How many blocks may share out the keys of the batch's longest sequence in `cache`.
    pub(crate) fn most_parts(&self, cache: Cache) -> usize {
        self.most_parts[usize::from(cache == Cache::CrossAttention)]
    }

    /// The `rows` of the batch's longest sequence.
    pub(crate) fn longest(&self, rows: Rows) -> usize {
        (0..self.layout.sequences()).map(|s| self.layout.span(rows, s).len()).max().unwrap_or(0)
    }

    pub(crate) fn shape(&self) -> Shape {
        let rows = self.program.rows.iter().map(|&rows| self.layout.rows(rows));
        let entries = self.places.iter().flat_map(|place| [place.entries, place.per_launch]);
        let longest = self.program.tables.iter().filter_map(|table| match *table {
            Table::Searches(rows) => Some(self.longest(rows)),
            _ => None,
        });
        Shape(rows.chain(entries).chain(longest).chain(self.most_parts).collect())
    }
}

/// Makes the entries of tables. [`Tables::new`] checks that their numbers fit 32 bits.
struct Writer<'a> {
    batch: &'a Batch<'a>,
    layout: &'a Layout,
    states: &'a States,
    results: &'a Results,
    lists: &'a mut Lists,
}

impl Writer<'_> {
    /// Returns the number of entries.
    fn write(&mut self, table: &Table, words: &mut Vec<u32>) -> Result<usize> {
        Ok(match *table {
            Table::Tokens => append(words, &self.tokens()),
            Table::Positions(rows) => append(words, &narrowed(self.layout.positions(rows))),
            Table::Sequences(rows) => append(words, &self.sequences(rows)),
            Table::Starts(rows) => append(words, &self.starts(rows)),
            Table::SelectedRows => {
                append(words, &narrowed(self.batch.selections.iter().map(|s| s.row)))
            }
            Table::Windows { input, output, window } => {
                append(words, &self.windows(input, output, window))
            }
            Table::Entries(cache, rows) => append(words, &self.entries(cache, rows)?),
            Table::Stored(rows) => append(words, &self.stored(rows)?),
            Table::Tasks(tasks) => self.tasks(tasks, words)?,
            Table::Exposure { node, heads, ref exposed } => {
                append(words, &self.exposure(node, heads, exposed))
            }
            Table::Recurrences => append(words, &self.recurrences()?),
            Table::Searches(rows) => append(words, &self.searches(rows)),
            Table::Selections => self.selections(words),
        })
    }
}

#[derive(Default)]
struct Lists(Vec<u32>);

impl Lists {
    /// Returns the start and the length of the new list.
    #[inline]
    fn push(&mut self, words: impl IntoIterator<Item = u32>) -> [u32; 2] {
        let start = self.0.len();
        self.0.extend(words);
        [start as u32, (self.0.len() - start) as u32]
    }
}

fn append<T: Pod>(words: &mut Vec<u32>, entries: &[T]) -> usize {
    words.extend_from_slice(bytemuck::cast_slice(entries));
    entries.len()
}

fn narrowed(numbers: impl Iterator<Item = usize>) -> Vec<u32> {
    numbers.map(|number| number as u32).collect()
}

/// Every layer of a cache has the same keys.
fn cached(cache: Cache) -> Keys {
    Keys::Cached { cache, layer: 0 }
}
