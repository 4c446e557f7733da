//! One process of an installed program's job, as the rank that has started it sees it.

use crate::diagnostics::failure::{Failure, Outcome};
use crate::farm::isolated::member_process::MemberExit;
use crate::farm::isolated::multi_rank::Supervised;
use crate::launcher::placeholder::Handoff;
use crate::launcher::witness::{self, Witness};
use crate::ops::command::{Invocation, Printing, Program};
use crate::ops::start::Start;
use crate::output::Stream;
use crate::process::socket;
use crate::system::words;
use std::io::Read;
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

pub(super) struct RankProcess<'a> {
    program: Program,
    /// Its rank in the program's job.
    rank: usize,
    /// The handoff keeps this open.
    launcher: Option<RawFd>,
    witness: Witness,
    ok_codes: &'a [i32],
}

impl<'a> RankProcess<'a> {
    pub fn start(
        start: &Start,
        invocation: &Invocation,
        handoff: &Handoff,
        rank: usize,
        ok_codes: &'a [i32],
        is_trusted: bool,
    ) -> Outcome<Self> {
        let witness = Witness::new(is_trusted).map_err(Failure::new)?;
        let launcher = handoff.socket.as_ref().map(AsRawFd::as_raw_fd);
        let own = words::join(witness.variables().map(|(name, value)| format!("{name}={value}")));
        let variables =
            words::merge(&[&own[..], &handoff.variables].concat(), &invocation.variables);
        let invocation = Invocation { variables, launcher: Vec::new(), cores: &[] };
        let mut opened = start.open()?;
        // As under any launcher, only the first process reads standard input.
        opened.streams[0].take_if(|_| rank > 0);
        let program = Program::start(start, &invocation, opened, Printing::Tail, launcher)?;
        Ok(Self { program, rank, launcher, witness, ok_codes })
    }

    fn read(&mut self, ready: &[bool]) {
        let mut piece = [0; 1 << 15];
        for index in [0, 1].into_iter().filter(|&index| ready[index]) {
            match self.program.pipes[index].as_mut().map(|pipe| pipe.read(&mut piece)) {
                Some(Ok(count @ 1..)) => {
                    self.program.output.add(Stream::BOTH[index], &piece[..count])
                }
                _ => self.program.pipes[index] = None,
            }
        }
    }
}

impl Supervised for RankProcess<'_> {
    fn descriptors(&self) -> [RawFd; 3] {
        let [output, error] =
            self.program.pipes.each_ref().map(|pipe| pipe.as_ref().map_or(-1, AsRawFd::as_raw_fd));
        [output, error, self.program.child.ending()]
    }

    fn advance(&mut self, ready: &[bool]) -> Option<MemberExit> {
        self.read(ready);
        if !ready[2] {
            return None;
        }
        // A process that the program has left running may write for ever, so this is bounded.
        for _ in 0..256 {
            let ready = socket::wait_for(self.descriptors(), Some(Duration::ZERO));
            if !ready[..2].contains(&true) {
                break;
            }
            self.read(&ready);
        }
        let exit = match self.program.wait() {
            Ok(status) => self.program.exit(status),
            Err(failure) => return Some(MemberExit::failed(failure.to_string())),
        };
        let is_done = exit.is_success(self.ok_codes);
        if exit.code == Some(0) && !self.witness.has_joined(self.rank, self.launcher) {
            return Some(MemberExit::failed(witness::SEPARATE_COPIES.into()));
        }
        let (report, cause) = (is_done.then(Vec::new), (!is_done).then_some(exit.cause));
        Some(MemberExit { report, cause, code: exit.code, tail: exit.tail, attempt: Vec::new() })
    }

    fn kill(&self) {
        self.program.child.kill();
    }
}
