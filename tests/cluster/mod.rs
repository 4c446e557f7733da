//! Work that moves between ranks: fans, single steps, ensembles, the cost matrix and the journal.

mod costs;
mod ensembles;
mod fans;
mod journal;
mod journal_children;
mod journal_files;
mod journal_keys;
mod launchers;
mod members;
mod state;

use henson_tests::Run;

/// For each rank that logged it, in order: the messages and bytes that it sent, and those that it received.
fn traffic(run: &Run) -> Vec<[u64; 4]> {
    let counts = |line: &str| {
        let words = line.split(|letter: char| !letter.is_ascii_digit());
        let numbers: Vec<u64> = words.filter_map(|word| word.parse().ok()).collect();
        (numbers.get(4).copied(), numbers[..4].try_into().unwrap())
    };
    let lines = run.stderr.lines().filter_map(|line| line.split_once("for its work it sent"));
    let mut ranks: Vec<_> = lines.map(|(_, rest)| counts(rest)).collect();
    ranks.sort();
    ranks.into_iter().map(|(_, counts)| counts).collect()
}
