//! Gives each group its ranks.

use super::workflow::Group;
use crate::comm::GroupRanks;

/// Groups get contiguous ranks: those that `-p` names first, then the rest alphabetically.
/// Groups with no size share what is left, as evenly as can be.
pub fn assign(
    groups: &[Group],
    named: &[(String, Option<usize>)],
    ranks: usize,
) -> Result<Vec<GroupRanks>, String> {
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
    if let [("", _)] = sizes[..] {
        return Ok(vec![GroupRanks { name: "", ranks: 0..1 }]);
    }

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
        GroupRanks { name, ranks: start - size..start }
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
        let groups =
            ["c", "a", "b"].map(|name| Group { name, ranks: 0, puppets: &[], body: || Ok(()) });
        let named: Vec<_> = named.iter().map(|&(name, size)| (name.into(), size)).collect();
        let spans = assign(&groups, &named, ranks)?;
        Ok(spans.iter().map(|span| format!("{}={:?} ", span.name, span.ranks)).collect())
    }

    #[test]
    fn named_groups_come_first_and_the_rest_share_evenly() {
        assert_eq!(layout(&[], 8).unwrap(), "a=0..3 b=3..6 c=6..8 ");
        assert_eq!(layout(&[("c", Some(1)), ("b", None)], 4).unwrap(), "c=0..1 b=1..3 a=3..4 ");
    }

    #[test]
    fn no_group_and_no_rank_is_left_out() {
        let too_few = "the job has 3 ranks, but `b` takes 2 and `a` needs at least 1 and `c` needs at least 1";
        assert_eq!(layout(&[("b", Some(2))], 3).unwrap_err(), too_few);
        assert!(layout(&[("a", Some(1)), ("b", Some(1)), ("c", Some(1))], 4).is_err());
    }
}
