//! SentencePiece's precompiled normalisation rules.
//!
//! The table is a `u32` size, a double-array trie of that many bytes, and the replacements, each
//! ended by a zero. A node's children are at its base XOR their label, and its value, which is a
//! position among the replacements, is at the base itself.

/// In bytes. Real rules are far shorter, and a damaged trie may have a cycle.
const LONGEST_RULE: usize = 64;
const VALUE_FLAG: u32 = 1 << 31;

#[derive(Default)]
pub(super) struct Charsmap {
    trie: Vec<Unit>,
    replacements: String,
}

#[derive(Clone, Copy)]
struct Unit(u32);

impl Unit {
    fn label(self) -> Option<u8> {
        (self.0 & VALUE_FLAG == 0).then_some(self.0 as u8)
    }

    fn ends_rule(self) -> bool {
        self.0 & (1 << 8) != 0
    }

    fn base(self, position: usize) -> usize {
        let shift = if self.0 & (1 << 9) == 0 { 0 } else { 8 };
        position ^ ((self.0 >> 10) << shift) as usize
    }

    fn value(self) -> usize {
        (self.0 & !VALUE_FLAG) as usize
    }
}

impl Charsmap {
    pub(super) const DAMAGED: &str = "its normalisation rules are damaged; download it again";

    /// `None` unless every step of every search stays inside the table.
    pub(super) fn parse(table: &[u8]) -> Option<Self> {
        let (size, rest) = table.split_first_chunk()?;
        let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
        let (units, []) = trie.as_chunks() else { return None };
        let rules = Self {
            trie: units.iter().map(|&unit| Unit(u32::from_le_bytes(unit))).collect(),
            replacements: str::from_utf8(replacements).ok()?.to_owned(),
        };
        rules.trie.first()?.label()?;
        (0..rules.trie.len()).all(|position| rules.is_sound_at(position)).then_some(rules)
    }

    fn is_sound_at(&self, position: usize) -> bool {
        let unit = self.trie[position];
        let base = unit.base(position);
        let has_replacement = || self.replacements.is_char_boundary(self.trie[base].value());
        unit.label().is_none()
            || (base | 0xff) < self.trie.len() && (!unit.ends_rule() || has_replacement())
    }

    /// The length of the longest rule that `text` starts with, and its replacement.
    pub(super) fn longest(&self, text: &str) -> Option<(usize, &str)> {
        let mut base = self.trie.first()?.base(0);
        let mut found = None;
        for (length, byte) in (1..=LONGEST_RULE).zip(text.bytes()) {
            let position = base ^ usize::from(byte);
            let unit = self.trie[position];
            if unit.label() != Some(byte) {
                break;
            }
            base = unit.base(position);
            if unit.ends_rule() && text.is_char_boundary(length) {
                found = Some((length, self.trie[base].value()));
            }
        }
        let (length, start) = found?;
        Some((length, self.replacements[start..].split('\0').next()?))
    }
}
