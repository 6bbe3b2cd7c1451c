//! What is known of a card before it is opened, and which card to open.

use std::ffi::c_int;

use latimer_engine_core::{Error, Result};

use super::runtime::NO_CARD;
use super::sys::DeviceProperties;

/// Architectures found only inside processors. Not every runtime flags them as integrated.
const INTEGRATED: [&str; 11] = [
    "gfx902", "gfx909", "gfx90c", "gfx1033", "gfx1035", "gfx1036", "gfx1103", "gfx1150", "gfx1151",
    "gfx1152", "gfx1153",
];

/// An integrated GPU with fewer compute units than these is taken to be slower than its cores.
const USEFUL_UNITS: usize = 8;

#[derive(Clone)]
pub(super) struct Card {
    pub ordinal: c_int,
    pub name: String,
    pub description: String,
    /// Such as `gfx90a`.
    pub architecture: String,
    /// The same with its features, such as `gfx90a:sramecc+:xnack-`.
    pub target: String,
    pub memory: usize,
    /// The lanes of a wave.
    pub wave: c_int,
    pub integrated: bool,
    /// At least one.
    pub compute_units: usize,
}

impl Card {
    pub(super) fn new(ordinal: c_int, properties: &DeviceProperties) -> Self {
        let text = |bytes: &[u8]| {
            let bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
            String::from_utf8_lossy(bytes).trim().to_owned()
        };
        let target = text(&properties.gcn_arch_name);
        let architecture = target.split(':').next().unwrap_or_default().to_owned();
        // The name is empty where the driver's list of products lacks the card.
        let name = Some(text(&properties.name)).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| "AMD GPU".into());
        // On RDNA the runtime counts work-group processors, which are two compute units each.
        let in_processor = if properties.warp_size == 32 { 2 } else { 1 };
        Self {
            compute_units: properties.multi_processor_count.max(1) as usize * in_processor,
            ordinal,
            description: format!("{name} ({architecture}, HIP device {ordinal})"),
            name,
            memory: properties.total_global_mem,
            wave: properties.warp_size,
            integrated: properties.integrated != 0 || INTEGRATED.contains(&&*architecture),
            architecture,
            target,
        }
    }

    /// Whether its architecture starts with any of `families`.
    pub(super) fn is_among(&self, families: &[&str]) -> bool {
        families.iter().any(|family| self.architecture.starts_with(family))
    }

    pub(super) fn is_slower_than_cpu(&self) -> bool {
        self.integrated && self.compute_units < USEFUL_UNITS
    }

    /// Card number `index`. Without one: the first discrete card, or else the first.
    pub(super) fn choose(mut cards: Vec<Self>, index: Option<usize>) -> Result<Self> {
        let index = index.or_else(|| cards.iter().position(|card| !card.integrated)).unwrap_or(0);
        match cards.len() {
            0 => Err(Error::Unavailable(NO_CARD.into())),
            count if index >= count => Err(Error::Unavailable(format!(
                "there is no AMD card number {index}: the HIP runtime sees {count}, counted from 0"
            ))),
            _ => Ok(cards.swap_remove(index)),
        }
    }
}

#[cfg(test)]
impl Card {
    /// A card with no name, which the runtime does not flag as integrated.
    pub(super) fn made_up(ordinal: c_int, target: &str) -> Self {
        let mut properties: DeviceProperties = bytemuck::Zeroable::zeroed();
        properties.gcn_arch_name[..target.len()].copy_from_slice(target.as_bytes());
        properties.warp_size = if target.starts_with("gfx9") { 64 } else { 32 };
        Self::new(ordinal, &properties)
    }
}

#[cfg(test)]
mod tests {
    use super::Card;

    fn choice(targets: &[&str], index: Option<usize>) -> String {
        let cards = (0..).zip(targets).map(|(ordinal, target)| Card::made_up(ordinal, target));
        Card::choose(cards.collect(), index).map_or_else(|e| e.to_string(), |card| card.description)
    }

    #[test]
    fn a_discrete_card_is_preferred_unless_an_index_is_given() {
        let targets = ["gfx1036", "gfx90a:sramecc+:xnack-", "gfx1100"];
        assert_eq!(choice(&targets, None), "AMD GPU (gfx90a, HIP device 1)");
        assert_eq!(choice(&targets, Some(0)), "AMD GPU (gfx1036, HIP device 0)");
        assert_eq!(choice(&["gfx1151"], None), "AMD GPU (gfx1151, HIP device 0)");
    }

    #[test]
    fn a_missing_card_is_explained() {
        assert!(choice(&["gfx1100"], Some(1)).contains("no AMD card number 1"));
        assert!(choice(&[], None).contains("sees no AMD card"));
    }
}
