//! The folder that holds the stand-in libraries and the socket while a program runs. Only the user
//! can enter it, so nobody else can replace a library or connect.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

use tempfile::TempDir;

use crate::cuda::protocol::SOCKET_VARIABLE;
use crate::error::{Error, Result};

const LIBRARIES: [(&str, &[u8]); 3] = [
    ("libcuda.so.1", include_bytes!(concat!(env!("OUT_DIR"), "/libcuda.so.1"))),
    ("libcudart.so.13", include_bytes!(concat!(env!("OUT_DIR"), "/libcudart.so.13"))),
    ("libcudart.so.12", include_bytes!(concat!(env!("OUT_DIR"), "/libcudart.so.12"))),
];
/// Names that programs pass to `dlopen`.
const ALIASES: [(&str, &str); 2] =
    [("libcuda.so", "libcuda.so.1"), ("libcudart.so", "libcudart.so.13")];

pub struct Libraries(TempDir);

fn unusable_folder(cause: impl std::fmt::Display) -> Error {
    let folder = env::temp_dir();
    Error::new(format!("cannot put CUDA's stand-ins in {}: {cause}", folder.display()))
        .with_help("set TMPDIR to a writable folder with a short, plain path")
}

impl Libraries {
    pub fn install() -> Result<Self> {
        let libraries = Self::write().map_err(unusable_folder)?;
        if libraries.0.path().as_os_str().as_bytes().iter().any(|byte| b" :;".contains(byte)) {
            return Err(unusable_folder("the loader cannot take a path with ` `, `:` or `;`"));
        }
        Ok(libraries)
    }

    fn write() -> io::Result<Self> {
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("ptxray-").permissions(private).tempdir()?;
        for (soname, bytes) in LIBRARIES {
            fs::write(folder.path().join(soname), bytes)?;
        }
        for (alias, soname) in ALIASES {
            symlink(soname, folder.path().join(alias))?;
        }
        Ok(Self(folder))
    }

    fn socket(&self) -> PathBuf {
        self.0.path().join("socket")
    }

    pub fn listen(&self) -> Result<UnixListener> {
        let listener = UnixListener::bind(self.socket()).map_err(unusable_folder)?;
        listener.set_nonblocking(true).map_err(unusable_folder)?;
        Ok(listener)
    }

    /// A library that is loaded already satisfies every later need of its soname, whatever RPATH
    /// says. They go last, since a sanitizer's runtime wants to be first.
    pub fn preload(&self, command: &mut Command) {
        let folder = self.0.path();
        let paths = LIBRARIES.map(|(soname, _)| folder.join(soname).into_os_string());
        let preloaded = inherited(command, "LD_PRELOAD").into_iter().chain(paths);
        let searched = [folder.into()].into_iter().chain(inherited(command, "LD_LIBRARY_PATH"));
        command.env("LD_PRELOAD", joined(preloaded)).env("LD_LIBRARY_PATH", joined(searched));
        command.env(OsStr::from_bytes(SOCKET_VARIABLE.to_bytes()), self.socket());
    }
}

fn inherited(command: &Command, name: &str) -> Option<OsString> {
    let value = match command.get_envs().find(|&(key, _)| key == name) {
        Some((_, value)) => value.map(OsStr::to_owned),
        None => env::var_os(name),
    };
    value.filter(|value| !value.is_empty())
}

fn joined(paths: impl Iterator<Item = OsString>) -> OsString {
    paths.collect::<Vec<_>>().join(OsStr::new(":"))
}
