//! The real binary on a pseudo-terminal, with an emulator to read its screen.

use std::io::{Read, Write};
use std::num::NonZero;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, ExitStatus, MasterPty, PtySize, native_pty_system};

use crate::common::root;

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    emulator: vt100::Parser,
    settings_before: String,
}

fn size_of((cols, rows): (u16, u16)) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

fn side(cells: u16) -> NonZero<u16> {
    NonZero::new(cells).unwrap()
}

impl Terminal {
    pub fn debug(args: &[&str], size: (u16, u16), environment: &[(&str, &str)]) -> Self {
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_ptxray"));
        command.arg("debug");
        command.args(args);
        command.cwd(root());
        command.env_remove("NO_COLOR");
        environment.iter().for_each(|(name, value)| command.env(name, value));
        Self::start(command, size)
    }

    pub fn start(command: CommandBuilder, size: (u16, u16)) -> Self {
        let pty = native_pty_system().openpty(size_of(size)).unwrap();
        let settings_before = format!("{:?}", pty.master.get_termios().unwrap());
        let child = pty.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pty.master.try_clone_reader().unwrap(), channel());
        std::thread::spawn(move || {
            let mut bytes = [0; 1 << 14];
            while let Ok(count @ 1..) = reader.read(&mut bytes) {
                let _ = sender.send(bytes[..count].to_vec());
            }
        });
        let keyboard = pty.master.take_writer().unwrap();
        let emulator = vt100::Parser::new(side(size.1), side(size.0), 0);
        Self { child, master: pty.master, keyboard, output, emulator, settings_before }
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, size: (u16, u16)) -> &mut Self {
        self.emulator.screen_mut().set_size(side(size.1), side(size.0));
        self.master.resize(size_of(size)).unwrap();
        self
    }

    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        while !self.screen().contents().contains(text) {
            assert!(self.read(), "it ended without `{text}`:\n{}", self.screen().contents());
        }
        self
    }

    pub fn wait_to_open(&mut self) -> &mut Self {
        while !self.screen().alternate_screen() {
            assert!(self.read(), "it ended without a screen:\n{}", self.screen().contents());
        }
        self
    }

    /// False once the program has let go of the terminal.
    fn read(&mut self) -> bool {
        match self.output.recv_timeout(PATIENCE) {
            Ok(bytes) => self.emulator.process(&bytes),
            Err(RecvTimeoutError::Disconnected) => return false,
            Err(RecvTimeoutError::Timeout) => panic!("stuck at:\n{}", self.screen().contents()),
        }
        true
    }

    pub fn signal(&mut self, name: &str) -> &mut Self {
        let kill = format!("kill -s {name} {}", self.child.process_id().unwrap());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self
    }

    /// Waits for the end, and checks that the terminal is as it was found.
    pub fn finish(&mut self) -> ExitStatus {
        while self.read() {}
        let screen = self.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(format!("{:?}", self.master.get_termios().unwrap()), self.settings_before);
        self.child.wait().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}
