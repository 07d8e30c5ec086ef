//! The signals that ask a process to stop, and the status of one that has.

pub use platform::{Signals, exit_code};

#[cfg(unix)]
mod platform {
    use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus};

    use nix::sys::signal::{self, Signal::*};
    use nix::unistd::Pid;
    use tokio::process::Child;
    use tokio::signal::unix::{self, SignalKind};

    /// While these are caught, none of them ends the process.
    pub struct Signals([unix::Signal; 3]);

    pub struct Signal(signal::Signal);

    impl Signals {
        pub fn catch() -> io::Result<Self> {
            let catch = |kind| unix::signal(SignalKind::from_raw(kind as i32));
            Ok(Self([catch(SIGINT)?, catch(SIGQUIT)?, catch(SIGTERM)?]))
        }

        pub async fn next(&mut self) -> Signal {
            let [interrupt, quit, terminate] = &mut self.0;
            Signal(tokio::select! {
                _ = interrupt.recv() => SIGINT,
                _ = quit.recv() => SIGQUIT,
                _ = terminate.recv() => SIGTERM,
            })
        }
    }

    impl Signal {
        /// The terminal has already sent the others to the program too, and many agents take a
        /// second Ctrl-C as the order to quit.
        pub fn pass_on(self, child: &Child) {
            if let (SIGTERM, Some(Ok(id))) = (self.0, child.id().map(i32::try_from)) {
                // It may have ended just now.
                signal::kill(Pid::from_raw(id), SIGTERM).ok();
            }
        }
    }

    /// As a shell gives it.
    pub fn exit_code(status: ExitStatus) -> i32 {
        status.code().unwrap_or(128 + status.signal().unwrap_or(0))
    }
}

#[cfg(windows)]
mod platform {
    use std::{io, process::ExitStatus};

    use tokio::{process::Child, signal::windows};

    /// While Ctrl-C is caught, it does not end the process.
    pub struct Signals(windows::CtrlC);

    pub struct Signal;

    impl Signals {
        pub fn catch() -> io::Result<Self> {
            windows::ctrl_c().map(Self)
        }

        pub async fn next(&mut self) -> Signal {
            self.0.recv().await;
            Signal
        }
    }

    impl Signal {
        /// The console has already sent it to the program too.
        pub fn pass_on(self, _: &Child) {}
    }

    pub fn exit_code(status: ExitStatus) -> i32 {
        status.code().unwrap_or(1)
    }
}
