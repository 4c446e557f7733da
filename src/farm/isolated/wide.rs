//! An isolated item of several ranks, which the job's launcher makes into a job of its own.
//!
//! The item's rank 0 starts the launcher, and each rank forks a member when its placeholder calls.
//! Each tells rank 0 how its member has ended. Rank 0 has all killed after the first that could not
//! report, and at last tells every rank the item's ending.

use super::launch::Launch;
use super::order::Order;
use super::running::{Ending, Running};
use crate::comm::collective::gather;
use crate::comm::link::Link;
use crate::comm::packet::{Packet, Posted};
use crate::comm::{self, Backoff};
use crate::diagnostics::status::{self, TERMINATING};
use crate::farm::placement;
use crate::launcher::nested::{self, Host, Launcher};
use crate::launcher::placeholder::{Handoff, Listener};
use crate::process::socket;
use crate::value::{Encode, Reader, Writer};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;

/// A message between an item's rank 0 and another of its ranks.
enum Message {
    /// Run this command of the launcher's.
    Daemon(String),
    Kill,
    /// To rank 0 that of one member, and from it that of the item.
    Ended(Ending),
}

impl Encode for Message {
    fn put(&self, writer: &mut Writer) {
        match self {
            Self::Daemon(command) => (writer.put(&0_u8), writer.put(command)).0,
            Self::Kill => writer.put(&1_u8),
            Self::Ended(ending) => (writer.put(&2_u8), writer.put(ending)).0,
        }
    }

    fn take(reader: &mut Reader) -> Self {
        match reader.take::<u8>() {
            0 => Self::Daemon(reader.take()),
            1 => Self::Kill,
            _ => Self::Ended(reader.take()),
        }
    }
}

fn link(rank: usize) -> Link {
    Link::within(&comm::team().private, rank, 0)
}

fn send(message: &Message, ranks: impl IntoIterator<Item = usize>) {
    let mut writer = Writer::default();
    writer.put(message);
    // SAFETY: the writer borrows nothing.
    drop(unsafe { Posted::new(writer, ranks.into_iter().map(link)) });
}

fn receive() -> Option<(usize, Message)> {
    let packet = Packet::poll(link(0).anyone())?;
    Some((packet.from.rank as usize, packet.read(|reader| reader.take())))
}

/// Collective: each rank's value.
fn from_all<T: Encode>(own: &T) -> Vec<T> {
    let mut writer = Writer::default();
    writer.put(own);
    T::take_all(status::size() as usize, &mut Reader::new(&gather(&writer.bytes), None))
}

/// Collective over the item's ranks.
pub(super) fn run(order: &Order) -> Ending {
    let Some(launcher) = nested::launcher() else {
        return Ending::failed(
            "an item of several ranks gets its processes from srun, or from MPICH's or Open MPI's \
             mpiexec, and none of them has started this job; `isolate = false` on the fan runs it in \
             the job's own processes"
                .into(),
        );
    };
    let (names, own) =
        (from_all(&launcher.name_of_host(placement::host())), status::rank() as usize);
    let (mut hosts, mut firsts) = (Vec::<Host>::new(), Vec::new());
    for (rank, name) in names.iter().enumerate() {
        match hosts.iter_mut().rfind(|host| host.0 == *name) {
            Some(host) => host.1 += 1,
            None => (hosts.push((name.clone(), 1)), firsts.push(rank)).0,
        }
    }
    // The launcher numbers its processes host by host.
    let before: usize =
        hosts.iter().take_while(|host| host.0 != names[own]).map(|host| host.1).sum();
    let number = before + names[..own].iter().filter(|name| **name == names[own]).count();
    let launch = format!("{:x}", from_all(&RandomState::new().hash_one(own))[0]);
    let listener = Listener::new(&launch, number);
    let errors = from_all(&listener.as_ref().err().map(ToString::to_string));
    let (Ok(listener), None) = (listener, errors.iter().flatten().next()) else {
        let error = errors.into_iter().flatten().next().unwrap_or_default();
        return Ending::failed(format!("cannot wait for its launcher: {error}"));
    };
    let stage = Stage::Waiting(listener);
    let part = Part { order, launcher, stage, place: None, daemon: None, lull: Backoff::new() };
    if own == 0 { part.lead(&hosts, &firsts, &launch) } else { part.follow() }
}

/// One rank's part.
struct Part<'a> {
    order: &'a Order,
    launcher: &'static Launcher,
    stage: Stage,
    /// It comes before the daemon, which can end only once this is dropped.
    place: Option<Handoff>,
    daemon: Option<Launch>,
    lull: Backoff,
}

enum Stage {
    Waiting(Listener),
    Running(Box<Running>),
    /// With the ending, until that is taken.
    Ended(Option<Ending>),
}

impl Part<'_> {
    fn follow(mut self) -> Ending {
        loop {
            if let (Some(ending), _) = self.advance([-1; 2]) {
                send(&Message::Ended(ending), [0]);
            }
            match receive().map(|(_, message)| message) {
                Some(Message::Daemon(command)) => self.start_daemon(&command),
                Some(Message::Kill) => self.end("another rank has failed".into()),
                Some(Message::Ended(ending)) => return ending,
                None => {}
            }
        }
    }

    /// `firsts` has the first rank on each of `hosts`.
    fn lead(mut self, hosts: &[Host], firsts: &[usize], name: &str) -> Ending {
        let (size, launcher) = (status::size() as usize, self.launcher);
        let cannot =
            |error| format!("cannot start it with `{}`: {error}", launcher.program().display());
        let mut launch = Launch::start(launcher, &launcher.command(hosts, name))
            .map_err(|error| self.end(cannot(error.to_string())))
            .ok();
        let mut endings: Vec<Option<Ending>> = (0..size).map(|_| None).collect();
        let (mut first_lost, mut has_killed) = (None, false);
        while endings.iter().any(Option::is_none) {
            let (own, ready) = self.advance(launch.as_ref().map_or([-1; 2], Launch::descriptors));
            let mut trouble = None;
            if let Some(launch) = &mut launch {
                let outcome = launch.advance(&ready, |line| {
                    let daemon = launcher.daemon(line, hosts);
                    daemon.inspect(|&(host, command)| match firsts[host] {
                        0 => self.start_daemon(command),
                        first => send(&Message::Daemon(command.into()), [first]),
                    });
                    daemon.is_some()
                });
                trouble =
                    launch.has_ended().then(|| outcome.err().unwrap_or("it has ended".into()));
            }
            let theirs = std::iter::from_fn(receive).filter_map(|(rank, message)| match message {
                Message::Ended(ending) => Some((rank, ending)),
                _ => None,
            });
            for (rank, ending) in own.map(|own| (0, own)).into_iter().chain(theirs) {
                if ending.report.is_none() && first_lost.is_none() {
                    let cause =
                        ending.cause.as_ref().map(|cause| format!("on its rank {rank}: {cause}"));
                    let (attempt, tail) = (ending.attempt.clone(), ending.tail.clone());
                    first_lost = Some(Ending { report: None, cause, attempt, tail });
                }
                (endings[rank], self.lull) = (Some(ending), Backoff::new());
            }
            // After SIGTERM the others may be writing their checkpoints.
            let must_kill =
                trouble.is_some() || (first_lost.is_some() && !TERMINATING.load(Relaxed));
            first_lost = first_lost.or(trouble.map(|error| Ending::failed(cannot(error))));
            if must_kill && !std::mem::replace(&mut has_killed, true) {
                send(&Message::Kill, 1..size);
                self.end("another rank has failed".into());
            }
        }
        let mut endings = endings.into_iter().flatten();
        let mut ending = first_lost.or_else(|| endings.next()).unwrap_or_default();
        // The rank that failed first may only have waited for the one that has something to say.
        if ending.tail.is_empty() {
            ending.tail =
                endings.map(|other| other.tail).find(|tail| !tail.is_empty()).unwrap_or_default();
        }
        if TERMINATING.load(Relaxed) {
            ending.attempt.clear();
        }
        let message = Message::Ended(ending);
        send(&message, 1..size);
        // The launcher ends after its placeholders.
        (self.stage, self.place) = (Stage::Ended(None), None);
        let Message::Ended(ending) = message else { unreachable!("it was made as one") };
        ending
    }

    /// Waits a moment for this rank's own processes, or for `others`. Gives the member's ending
    /// once, and says which of the others are ready.
    fn advance(&mut self, others: [i32; 2]) -> (Option<Ending>, Vec<bool>) {
        let own = match &self.stage {
            Stage::Waiting(listener) => [listener.descriptor(), -1, -1],
            Stage::Running(running) => running.descriptors(),
            Stage::Ended(_) => [-1; 3],
        };
        let daemon = self.daemon.as_ref().map_or([-1; 2], Launch::descriptors);
        let all = own.into_iter().chain(daemon).chain(others);
        let ready = socket::wait_for(all, Some(self.lull.nap()));
        match &mut self.stage {
            Stage::Waiting(listener) if ready[0] => {
                let place = listener.accept();
                if let Err(error) =
                    place.and_then(|place| place.map_or(Ok(()), |place| self.start(place)))
                {
                    self.end(format!("cannot start its process: {error}"));
                }
            }
            Stage::Running(running) => {
                if let Some(ending) = running.advance(&ready) {
                    (self.stage, self.lull) = (Stage::Ended(Some(ending)), Backoff::new());
                }
            }
            _ => {}
        }
        if let Some(Err(error)) =
            self.daemon.as_mut().map(|daemon| daemon.advance(&ready[3..], |_| false))
        {
            self.end(format!("its launcher's daemon has failed: {error}"));
        }
        let ending = if let Stage::Ended(ending) = &mut self.stage { ending.take() } else { None };
        (ending, ready[5..].into())
    }

    fn start(&mut self, place: Handoff) -> std::io::Result<()> {
        let socket = place.socket.as_ref().map(std::os::fd::AsRawFd::as_raw_fd);
        self.stage = Stage::Running(Running::start(self.order, &place.variables, socket)?.into());
        self.place = Some(place);
        Ok(())
    }

    fn start_daemon(&mut self, command: &str) {
        match Launch::start(self.launcher, format!("/bin/sh\0-c\0{command}\0").as_bytes()) {
            Ok(daemon) => self.daemon = Some(daemon),
            Err(error) => self.end(format!("cannot start its launcher's daemon: {error}")),
        }
    }

    /// Kills the member, or gives up on one that has not started for this `cause`.
    fn end(&mut self, cause: String) {
        match &self.stage {
            Stage::Waiting(_) => self.stage = Stage::Ended(Some(Ending::failed(cause))),
            Stage::Running(running) => running.child.kill(),
            Stage::Ended(_) => {}
        }
    }
}
