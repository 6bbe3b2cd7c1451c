//! The table of a transducer's sequences, and the lists of their biasing.

use latimer_engine_core::biasing::Biasing;
use latimer_engine_core::graph::Rows;

use super::Writer;
use crate::kernels::NONE;

impl Writer<'_> {
    /// Each is a `Search` of `transducer.hip`. Sequences with one biasing share its lists.
    pub(super) fn searches(&mut self, rows: Rows) -> Vec<[u32; 4]> {
        let mut listed = Vec::<(&Biasing, [u32; 2])>::new();
        let mut searches = Vec::new();
        for (index, sequence) in self.batch.sequences.iter().enumerate() {
            let [banned, states] = sequence.biasing.map_or([NONE; 2], |biasing| {
                let known = listed.iter().find(|(other, _)| std::ptr::eq(*other, biasing));
                known.map(|&(_, places)| places).unwrap_or_else(|| {
                    let places = self.list(biasing);
                    listed.push((biasing, places));
                    places
                })
            });
            let span = self.layout.span(rows, index);
            searches.push([span.start as u32, span.len() as u32, banned, states]);
        }
        searches
    }

    fn list(&mut self, biasing: &Biasing) -> [u32; 2] {
        let [banned, _] = self.lists.push(biasing.banned().words().iter().copied());
        let mut starts = Vec::new();
        for boosts in biasing.states().iter().map(Vec::as_slice).chain([&[][..]]) {
            let words =
                boosts.iter().flat_map(|it| [it.token.0, it.bonus.to_bits(), it.next as u32]);
            starts.push(self.lists.push(words)[0]);
        }
        [banned, self.lists.push(starts)[0]]
    }
}
