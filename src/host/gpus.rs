//! Gives a program its `gpus`, once they are free. Its ranks on one host all see the same devices.

use crate::comm::meeting::{self, all_gather};
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::diagnostics::status;
use crate::ops::start::Start;
use crate::process::devices::{self, DeviceLease};
use crate::process::parent;
use crate::system::host;
use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// A program's devices on this host.
#[derive(Default)]
pub(crate) struct Gpus {
    /// The variables that select them.
    pub variables: Vec<u8>,
    /// The first of the program's ranks on the host holds this.
    _lease: Option<DeviceLease>,
}

/// A process reads those variables once, so its puppets share one set of devices for good.
static LINKED: OnceLock<(usize, Gpus)> = OnceLock::new();

impl Gpus {
    /// For an outside program. Collective over the team if its ranks run it `together`.
    pub fn for_program(start: &Start, together: bool) -> Outcome<Self> {
        match (count(start)?, LINKED.get()) {
            (None, _) => Ok(Self::default()),
            (Some(count), None) => take(count, together, true),
            (Some(count), Some((held, own))) if count == *held => {
                Ok(Self { variables: own.variables.clone(), _lease: None })
            }
            (Some(count), Some((held, _))) => {
                bail!(
                    "it needs {count} `gpus`, but a puppet in its process has {held}; give both the same"
                )
            }
        }
    }

    /// For a puppet in this process. Collective over the team, unless its ranks are apart.
    pub fn for_puppet(start: &Start) -> Outcome<Self> {
        if let Some(count) = count(start)? {
            if status::is_in_item() && !parent::exists() {
                bail!(
                    "it has `gpus`, so its item needs a process of its own; remove `isolate = false`"
                );
            } else if LINKED.get().is_none() {
                // Only a member gives its devices back before the job ends.
                let own = take(count, meeting::is_together(), parent::exists())?;
                LINKED.get_or_init(|| (count, own));
            }
        }
        Self::for_program(start, false)
    }
}

fn count(start: &Start) -> Outcome<Option<usize>> {
    let Some(text) = &start.gpus else { return Ok(None) };
    match text.parse() {
        Ok(count) => Ok(Some(count)),
        Err(_) => bail!("`gpus` is a whole number, and not `{text}`"),
    }
}

fn take(count: usize, together: bool, may_wait: bool) -> Outcome<Gpus> {
    if count == 0 {
        return Ok(Gpus { variables: devices::none(), _lease: None });
    }
    let own = status::rank() as usize;
    let first = if together { meeting::first_with(host::name().as_bytes())? } else { own };
    // Two processes that each get a part of what they need let go again, so even one that may not
    // wait tries a few times.
    for attempt in 0.. {
        let lease = match first == own {
            _ if status::TERMINATING.load(Relaxed) => Err(Failure::new("stopped early by SIGTERM")),
            true => DeviceLease::try_take(count),
            false => Ok(None),
        };
        let lease = if together { meeting::agree(lease)? } else { lease? };
        let variables = lease.as_ref().map(DeviceLease::variables);
        let has_enough = variables.is_some() || first != own;
        // An item on several hosts takes all its devices or none, so that two cannot block each other.
        let found = match together {
            true if all_gather(&has_enough).contains(&false) => None,
            true => all_gather(&variables).swap_remove(first),
            false => variables,
        };
        match found {
            Some(variables) => return Ok(Gpus { variables, _lease: lease }),
            None if may_wait || attempt < 20 => drop(lease),
            None => break,
        }
        let pause = Duration::from_micros(5000 + RandomState::new().hash_one(own) % 20_000);
        status::while_waiting(["for a free GPU", ""], || std::thread::sleep(pause));
    }
    bail!("it needs {count} `gpus`, but other programs hold them")
}
