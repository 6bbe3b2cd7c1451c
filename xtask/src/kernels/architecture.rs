//! The names of AMD's GPU architectures, and lists of them.

use std::fmt;
use std::str::FromStr;

const ALL: &str = "gfx906,gfx908,gfx90a,gfx942,gfx950,gfx1010,gfx1011,gfx1012,gfx1030,gfx1031,\
                   gfx1032,gfx1033,gfx1034,gfx1035,gfx1036,gfx1100,gfx1101,gfx1102,gfx1103,\
                   gfx1150,gfx1151,gfx1152,gfx1153,gfx1200,gfx1201";
/// Vega, CDNA, and RDNA 2, 3 and 4.
const ONE_OF_EACH_GENERATION: &str = "gfx906,gfx942,gfx1030,gfx1100,gfx1201";

/// Such as `gfx90a`: a major version in decimal, then a minor one and a stepping in hexadecimal.
///
/// It names no `xnack` or `sramecc` setting, so its code objects load with any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Architecture {
    pub major: u32,
    minor_and_stepping: u32,
}

impl Architecture {
    pub(super) fn new(major: u32, minor: u32, stepping: u32) -> Option<Self> {
        let valid = (6..100).contains(&major) && minor < 16 && stepping < 16;
        valid.then_some(Self { major, minor_and_stepping: minor << 4 | stepping })
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
        let digits = name.strip_prefix("gfx")?;
        let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        let rest = u32::from_str_radix(rest, 16).ok()?;
        Self::new(major.parse().ok()?, rest >> 4, rest & 15).filter(|it| it.to_string() == name)
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gfx{}{:02x}", self.major, self.minor_and_stepping)
    }
}

/// At least one, in order and without repeats.
#[derive(Clone, Debug)]
pub(crate) struct Architectures(pub Vec<Architecture>);

impl Architectures {
    pub(super) fn new(mut architectures: Vec<Architecture>) -> Option<Self> {
        architectures.sort();
        architectures.dedup();
        (!architectures.is_empty()).then_some(Self(architectures))
    }

    pub(super) fn one_of_each_generation() -> Self {
        ONE_OF_EACH_GENERATION.parse().expect("the names are well formed")
    }
}

impl FromStr for Architectures {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let names = list.split(',').map(str::trim);
        let names = names.flat_map(|name| if name == "all" { ALL } else { name }.split(','));
        let parse = |name| {
            Architecture::parse(name).ok_or_else(|| {
                format!("`{name}` is no architecture; give names like gfx1100, or all")
            })
        };
        Ok(Self::new(names.map(parse).collect::<Result<_, _>>()?).expect("a split is never empty"))
    }
}

#[cfg(test)]
mod tests {
    use super::Architectures;

    fn names(list: &str) -> Result<Vec<String>, String> {
        Ok(list.parse::<Architectures>()?.0.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn a_list_is_sorted_and_has_no_repeats() {
        assert_eq!(names("gfx1100, gfx90a,gfx1100").unwrap(), ["gfx90a", "gfx1100"]);
        assert_eq!(names("all,gfx1100").unwrap().len(), 25);
        assert_eq!(names("all,gfx900").unwrap().len(), 26);
    }

    #[test]
    fn anything_but_a_bare_name_is_refused() {
        for list in ["", "gfx", "1100", "gfx1100,", "gfx90A", "gfx90a:xnack+", "gfx9é", "../gfx908"]
        {
            assert!(names(list).unwrap_err().contains("like gfx1100"), "{list}");
        }
    }
}
