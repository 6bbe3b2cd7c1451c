//! Reorders per-hypothesis state after a beam step, so that each child has its parent's.

use smallvec::{SmallVec, smallvec};

/// Holds something for each of the extensions that a beam of five weighs, without allocating.
pub(crate) type Few<T> = SmallVec<[T; 10]>;

/// Replaces `items` by those at `parents`, and returns the ones that were of no more use.
///
/// A parent's first child takes its item. For any other, `copy` overwrites one that has no child,
/// or else a new one, so that a beam of steady size allocates nothing.
pub(crate) fn inherit<T: Default>(
    items: &mut Vec<T>,
    parents: &[usize],
    mut copy: impl FnMut(&mut T, &T),
) -> Few<T> {
    let mut heirs: Few<Option<usize>> = smallvec![None; items.len()];
    for (child, &parent) in parents.iter().enumerate() {
        heirs[parent].get_or_insert(child);
    }
    let mut old: Few<T> = items.drain(..).collect();
    let mut childless = (0..old.len()).filter(|&index| heirs[index].is_none());
    for (child, &parent) in parents.iter().enumerate() {
        let item = match heirs[parent] {
            Some(heir) if heir < child => {
                let spare = childless.next().map(|index| std::mem::take(&mut old[index]));
                let mut item = spare.unwrap_or_default();
                copy(&mut item, &items[heir]);
                item
            }
            _ => std::mem::take(&mut old[parent]),
        };
        items.push(item);
    }
    childless.map(|index| std::mem::take(&mut old[index])).collect()
}

#[cfg(test)]
mod tests {
    use super::inherit;

    #[test]
    fn children_get_their_parents_items_and_none_is_lost() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let before = Vec::from_iter(1..=rng.usize(1..14));
            let parents = Vec::from_iter((0..rng.usize(..14)).map(|_| rng.usize(..before.len())));
            let (mut items, mut ended) = (before.clone(), Vec::new());
            let unused = inherit(&mut items, &parents, |item, parent| {
                ended.push(std::mem::replace(item, *parent));
            });
            assert_eq!(items, Vec::from_iter(parents.iter().map(|&parent| before[parent])));

            ended.retain(|&item| item != 0);
            ended.extend(unused);
            let childless = before.iter().filter(|item| !items.contains(item));
            assert_eq!(ended, Vec::from_iter(childless.copied()));
        }
    }
}
