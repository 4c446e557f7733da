//! How a child of the zygote becomes a member or a program.

use super::{Kind, socket};
use crate::system::{environment, host};
use crate::value::{Encode, Reader};
use std::ffi::{c_char, c_int, c_void};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

/// The stack that `execvp` needs, but for a copy of the list of words.
const EXEC_STACK: usize = 64 << 10;

/// What a member has when it starts.
pub(crate) struct Forked {
    pub channel: UnixStream,
    pub order: Vec<u8>,
    pub extras: Vec<OwnedFd>,
}

/// A child that a rank has asked for.
pub(super) struct Request {
    pub kind: Kind,
    pub channel: UnixStream,
    pub folder: OwnedFd,
    /// Its standard input, output and error, and then its extra descriptors.
    pub descriptors: Vec<OwnedFd>,
    /// The process group to join, or 0 for one of its own.
    pub group: libc::pid_t,
    pub signal_mask: libc::sigset_t,
}

impl Request {
    /// Gives the calling process the child's group, folder, streams and signals. It takes no memory.
    fn apply(&self) {
        // SAFETY: the descriptors are open, the mask is valid, and no handler is installed.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::setpgid(0, self.group);
            libc::fchdir(self.folder.as_raw_fd());
            for (number, stream) in (0..3).zip(&self.descriptors) {
                libc::dup2(stream.as_raw_fd(), number);
            }
            // Rust's runtime ignores SIGPIPE, which programs do not expect.
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            // SIGUSR1 must not end a member that cannot answer it yet.
            if self.kind == Kind::Member {
                libc::signal(libc::SIGUSR1, libc::SIG_IGN);
            }
            libc::sigprocmask(libc::SIG_SETMASK, &self.signal_mask, std::ptr::null_mut());
        }
    }

    /// Reads the child's cores, its environment, and then its order or its words.
    fn receive(&mut self) -> io::Result<[Vec<u8>; 3]> {
        let mut read = |length| {
            let mut bytes = vec![0; length];
            self.channel.read_exact(&mut bytes).map(|()| bytes)
        };
        let lengths = usize::take_all(3, &mut Reader::new(&read(3 * size_of::<usize>())?, None));
        Ok([read(lengths[0])?, read(lengths[1])?, read(lengths[2])?])
    }

    /// Runs `member` in a child that has just been forked.
    pub fn become_member(mut self, member: &dyn Fn(Forked)) -> ! {
        self.apply();
        if let Ok([_, variables, order]) = self.receive() {
            environment::replace(variables.leak());
            let extras = self.descriptors.split_off(3);
            drop((self.folder, self.descriptors));
            member(Forked { channel: self.channel, order, extras });
        }
        // SAFETY: `_exit` runs no code of this process, which has nothing to flush.
        unsafe { libc::_exit(127) }
    }

    /// Starts a program, and returns its process. If that cannot run it, it sends the error on its channel.
    ///
    /// As with `vfork`, the child borrows the zygote's memory until it runs the program, so no page table is
    /// copied. `posix_spawn` does that too, but cannot make the child die with its parent.
    pub fn spawn(mut self) -> io::Result<libc::pid_t> {
        type Exec<'a> = (&'a Request, &'a [*const c_char], &'a [u8]);
        extern "C" fn exec(argument: *mut c_void) -> c_int {
            // SAFETY: `spawn` passes this type, and is suspended until this process execs or ends.
            let (request, words, cores) = unsafe { *argument.cast::<Exec>() };
            request.apply();
            host::use_cores(cores);
            if let Some(launcher) = request.descriptors.get(3) {
                // SAFETY: the descriptor is open, and this only lets the program inherit it.
                unsafe { libc::fcntl(launcher.as_raw_fd(), libc::F_SETFD, 0) };
            }
            // SAFETY: `words` is a list of C strings that ends with null.
            unsafe { libc::execvp(words[0], words.as_ptr()) };
            let error = io::Error::last_os_error().raw_os_error().unwrap_or_default();
            let _ = socket::send(request.channel.as_raw_fd(), &error.to_le_bytes());
            127
        }
        let [cores, mut variables, words] = self.receive()?;
        if let Some(launcher) = self.descriptors.get(3) {
            variables.extend(format!("PMI_FD={}\0", launcher.as_raw_fd()).bytes());
        }
        let [variables, words] = [&variables, &words].map(|list| environment::pointers(list));
        let mut stack =
            Vec::<u128>::with_capacity((EXEC_STACK + size_of_val(&words[..])) / size_of::<u128>());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let mut argument: Exec = (&self, &words, &cores);
        // SAFETY: the zygote has one thread, which is suspended while the child uses the stack, the argument
        // and the environment. The child changes no other memory but `errno`.
        let process = unsafe {
            let outer = environ;
            environ = variables.as_ptr();
            let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
            let process = libc::clone(exec, top.cast(), flags, (&raw mut argument).cast());
            environ = outer;
            process
        };
        if process < 0 { Err(io::Error::last_os_error()) } else { Ok(process) }
    }
}
