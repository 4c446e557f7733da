//! Gives each group its ranks.

use super::workflow::Group;
use crate::comm::{GroupRanks, NodeRanks};
use std::collections::BTreeMap;

/// Groups get their ranks in turn: those that `-p` names first, then the rest alphabetically. Groups
/// with no size share what is left, as evenly as can be. `nodes` gives each rank's node, and is called
/// only if a group has `per_node`.
pub fn assign(
    groups: &[Group],
    named: &[(String, Option<usize>)],
    ranks: usize,
    nodes: impl FnOnce() -> Vec<u32>,
) -> Result<Vec<GroupRanks>, String> {
    let mut sizes = ordered_sizes(groups, named)?;
    if let [("", _)] = sizes[..] {
        return Ok(vec![GroupRanks::new("", 0..1)]);
    }
    if groups.iter().all(|group| group.per_node == 0) {
        return share_out(sizes, ranks);
    }

    let nodes = nodes();
    let mut free = BTreeMap::<u32, Vec<usize>>::new();
    nodes.iter().enumerate().for_each(|(rank, &node)| free.entry(node).or_default().push(rank));
    let mut taken = BTreeMap::new();
    for (name, size) in sizes.iter_mut().rev() {
        if let Some(group) = groups.iter().find(|it| it.name == *name && it.per_node > 0) {
            let own = take_of_each_node(group, *size, &mut free)?;
            *size = own.len();
            taken.insert(*name, own);
        }
    }
    let mut left = free.into_values().flatten();
    let mut groups = share_out(sizes, ranks)?;
    for group in &mut groups {
        let own = taken.remove(group.name);
        group.launched = own.unwrap_or_else(|| left.by_ref().take(group.ranks.len()).collect());
        let mut end = 0;
        for run in group.launched.chunk_by(|&a, &b| nodes[a] == nodes[b]) {
            end += run.len();
            group.nodes.push(NodeRanks { node: nodes[run[0]], ranks: end - run.len()..end });
        }
    }
    Ok(groups)
}

/// Takes for `group` the last of each node's `free` ranks. `size` is what `-p` has given, or 0.
fn take_of_each_node(
    &Group { name, per_node, .. }: &Group,
    size: usize,
    free: &mut BTreeMap<u32, Vec<usize>>,
) -> Result<Vec<usize>, String> {
    if !size.is_multiple_of(free.len()) {
        return Err(format!(
            "`-p {name}={size}`: `{name}` has `per_node`, so its size must be a multiple of the {} nodes",
            free.len()
        ));
    }
    let count = if size == 0 { per_node } else { size / free.len() };
    let mut taken = Vec::new();
    for (node, ranks) in free {
        let left = ranks.len();
        let first = left.checked_sub(count).ok_or_else(|| {
            format!("`{name}` takes {count} of each node's ranks, but the node of rank {node} has only {left} for it")
        })?;
        taken.extend(ranks.drain(first..));
    }
    Ok(taken)
}

/// Each group's name and size, or 0 for no size, in the order in which they get their ranks.
fn ordered_sizes(
    groups: &[Group],
    named: &[(String, Option<usize>)],
) -> Result<Vec<(&'static str, usize)>, String> {
    let mut sizes: Vec<(&'static str, usize)> = Vec::new();
    for (name, size) in named {
        let Some(group) = groups.iter().find(|group| group.name == name && !name.is_empty()) else {
            let known: Vec<_> = groups.iter().map(|group| format!("`{}`", group.name)).collect();
            let known = if groups[0].name.is_empty() { "none".into() } else { known.join(", ") };
            return Err(format!(
                "`-p {name}`: there is no group `{name}`; this workflow has {known}"
            ));
        };
        let size = size.unwrap_or(group.ranks);
        match sizes.iter_mut().find(|entry| entry.0 == name) {
            Some(entry) => entry.1 = size,
            None => sizes.push((group.name, size)),
        }
    }
    let mut rest: Vec<_> = groups.iter().map(|group| (group.name, group.ranks)).collect();
    rest.retain(|(name, _)| !sizes.iter().any(|entry| entry.0 == *name));
    rest.sort();
    sizes.extend(rest);
    Ok(sizes)
}

/// Gives each group a range of the job's `ranks`.
fn share_out(sizes: Vec<(&'static str, usize)>, ranks: usize) -> Result<Vec<GroupRanks>, String> {
    let fixed = sizes.iter().fold(0, |sum: usize, entry| sum.saturating_add(entry.1));
    let unsized_count = sizes.iter().filter(|entry| entry.1 == 0).count();
    if fixed.saturating_add(unsized_count) > ranks || (unsized_count == 0 && fixed < ranks) {
        let need = |&(name, size): &(&str, usize)| match size {
            0 => format!("`{name}` needs at least 1"),
            size => format!("`{name}` takes {size}"),
        };
        let needs: Vec<_> = sizes.iter().map(need).collect();
        let plural = if ranks == 1 { "" } else { "s" };
        return Err(format!("the job has {ranks} rank{plural}, but {}", needs.join(" and ")));
    }
    let mut start = 0;
    let mut left = ranks - fixed;
    let mut unsized_count = unsized_count;
    let span = |(name, mut size): (&'static str, usize)| {
        if size == 0 {
            size = left.div_ceil(unsized_count);
            left -= size;
            unsized_count -= 1;
        }
        start += size;
        GroupRanks::new(name, start - size..start)
    };
    Ok(sizes.into_iter().map(span).collect())
}

/// The text that `-s` prints.
pub fn describe(spans: &[GroupRanks]) -> String {
    let named = spans.iter().filter(|span| !span.name.is_empty());
    let mut sizes: Vec<_> = named.map(|span| (span.name, span.ranks.len())).collect();
    sizes.sort();
    sizes
        .iter()
        .fold("Group sizes:\n".into(), |text, (name, size)| format!("{text}  {name} = {size}\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(named: &[(&str, Option<usize>)], ranks: usize) -> Result<String, String> {
        let groups = ["c", "a", "b"].map(|name| Group {
            name,
            ranks: 0,
            per_node: 0,
            puppets: &[],
            body: || Ok(()),
        });
        let named: Vec<_> = named.iter().map(|&(name, size)| (name.into(), size)).collect();
        let spans = assign(&groups, &named, ranks, Vec::new)?;
        Ok(spans.iter().map(|span| format!("{}={:?} ", span.name, span.ranks)).collect())
    }

    #[test]
    fn named_groups_come_first_and_the_rest_share_evenly() {
        assert_eq!(layout(&[], 8).unwrap(), "a=0..3 b=3..6 c=6..8 ");
        assert_eq!(layout(&[("c", Some(1)), ("b", None)], 4).unwrap(), "c=0..1 b=1..3 a=3..4 ");
    }

    #[test]
    fn a_group_takes_the_last_ranks_of_each_node() {
        let launched = |per_node: [usize; 3], size: Option<usize>, nodes: &[u32]| {
            let group = |(name, per_node)| Group {
                name,
                ranks: 0,
                per_node,
                puppets: &[],
                body: || Ok(()),
            };
            let groups: Vec<_> = ["a", "b", "c"].into_iter().zip(per_node).map(group).collect();
            let named = Vec::from_iter(size.map(|size| ("c".into(), Some(size))));
            let groups = assign(&groups, &named, nodes.len(), || nodes.into())?;
            Ok::<String, String>(
                groups.iter().map(|it| format!("{}={:?} ", it.name, it.launched)).collect(),
            )
        };
        let in_turn = [0, 1, 0, 1, 0, 1, 0];
        assert_eq!(launched([0, 1, 1], None, &in_turn).unwrap(), "a=[0, 2, 1] b=[4, 3] c=[6, 5] ");
        assert_eq!(
            launched([0, 0, 1], Some(4), &in_turn).unwrap(),
            "c=[4, 6, 3, 5] a=[0, 2] b=[1] "
        );
        assert!(launched([0, 0, 1], Some(3), &in_turn).unwrap_err().ends_with("of the 2 nodes"));
        assert_eq!(
            launched([0, 2, 2], None, &in_turn).unwrap_err(),
            "`b` takes 2 of each node's ranks, but the node of rank 1 has only 1 for it"
        );
        assert!(launched([0, 0, 1], None, &[0, 1]).unwrap_err().contains("`c` takes 2"));
    }

    #[test]
    fn no_group_and_no_rank_is_left_out() {
        let too_few = "the job has 3 ranks, but `b` takes 2 and `a` needs at least 1 and `c` needs at least 1";
        assert_eq!(layout(&[("b", Some(2))], 3).unwrap_err(), too_few);
        assert!(layout(&[("a", Some(1)), ("b", Some(1)), ("c", Some(1))], 4).is_err());
    }
}
