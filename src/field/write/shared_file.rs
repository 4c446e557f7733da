//! A file that the ranks fill together, and that appears whole or not at all.
//!
//! NFS promises only that what a client has closed is seen by those that open the file later. So
//! rank 0 gives the file its full length first, and renames it once every rank has closed it. Nobody
//! opens it for reading, since a client that holds a whole page may write all of that page back,
//! over the bytes of other ranks.

use crate::comm::collective::{broadcast_text, gather};
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status::{rank, size};
use crate::field::vote::sum_over_ranks;
use crate::files::{self, Unfinished};
use crate::value::{Reader, Writer};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The most ranks that a message lists.
const LISTED: usize = 8;

/// Makes a file of `length` bytes. Rank 0 writes the `headers` at their offsets, and then each rank
/// runs `fill`.
pub fn create(
    path: &Path,
    length: u64,
    headers: &[(u64, Vec<u8>)],
    fill: impl FnOnce(&File) -> io::Result<()>,
) -> Outcome {
    let mut made = None;
    on_first_rank(|| {
        let (unfinished, file) = Unfinished::create(path)?;
        file.set_len(length)?;
        headers.iter().try_for_each(|(offset, bytes)| file.write_all_at(bytes, *offset))?;
        files::close(file).map(|()| made = Some(unfinished))
    })?;
    let own = made.as_ref().map(|made| made.path().to_string_lossy()).unwrap_or_default();
    let unfinished = if size() > 1 { broadcast_text(&own) } else { own.into() };
    let filled = open(&unfinished).and_then(|file| fill(&file).and(files::close(file)));
    let outcome = agree(filled);
    // After a failure the others wait until rank 0 has removed the file, since they may end the job.
    let finished = made.filter(|_| outcome.is_ok()).map_or(Ok(()), Unfinished::finish);
    outcome.and(agree(finished))
}

fn open(unfinished: &str) -> io::Result<File> {
    // The journal hears of the file when it gets its name.
    files::unwatched(|| File::options().write(true).open(unfinished)).map_err(|error| {
        match error.kind() {
            io::ErrorKind::NotFound => io::Error::other(
                "the file that rank 0 has made is not there; choose a folder that all ranks share",
            ),
            _ => error,
        }
    })
}

/// Has rank 0 `run`, and gives every rank its outcome.
pub fn on_first_rank(run: impl FnOnce() -> io::Result<()>) -> Outcome {
    agree(if rank() == 0 { run() } else { Ok(()) })
}

/// Fails on every rank if any has an error. The message is the first error, with the ranks that have it.
fn agree(own: io::Result<()>) -> Outcome {
    let own = own.err().map(|error| error.to_string()).unwrap_or_default();
    if size() == 1 {
        return if own.is_empty() { Ok(()) } else { bail!("{own}") };
    }
    let mut any = [u64::from(!own.is_empty())];
    sum_over_ranks(&mut any);
    if any == [0] {
        return Ok(());
    }
    let all = gather_texts(&own);
    let first = all.iter().find(|error| !error.is_empty()).expect("a rank has failed");
    let failed = (0..all.len()).filter(|&rank| all[rank] == *first);
    let mut ranks: Vec<_> = failed.map(|rank| rank.to_string()).collect();
    if ranks.len() > LISTED {
        let others = ranks.drain(LISTED - 1..).count();
        ranks.push(format!("{others} more"));
    }
    match &ranks[..] {
        [others @ .., last] if !others.is_empty() => {
            bail!("on ranks {} and {last}: {first}", others.join(", "))
        }
        _ => bail!("on rank {}: {first}", ranks[0]),
    }
}

/// Every rank's text, in rank order.
pub fn gather_texts(own: &str) -> Vec<String> {
    let mut writer = Writer::default();
    writer.put(&own.to_owned());
    let bytes = gather(&writer.bytes);
    let mut reader = Reader::new(&bytes, None);
    (0..size()).map(|_| reader.take()).collect()
}
