//! The API's error.

use std::fmt;

use crate::escape;
use crate::report::text;

/// Why something could not be read or run. A bug in a kernel is a [`Finding`](crate::Finding) instead.
///
/// `Display` gives the place and the cause on one line. `Debug`, which is what a failed test shows,
/// also quotes the place and gives advice.
#[derive(Clone)]
pub struct Error {
    cause: crate::error::Error,
    /// The report of what a run found before it could not go on.
    earlier: String,
}

impl Error {
    // A `From` would make the inner type a part of the API.
    pub(super) fn new(cause: crate::error::Error) -> Self {
        Self::after(String::new(), cause)
    }

    pub(super) fn after(earlier: String, cause: crate::error::Error) -> Self {
        Self { cause, earlier }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape::one_line(&self.cause.to_string()))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.earlier, super::plain(&text::error(&self.cause)).trim_end())
    }
}

impl std::error::Error for Error {}
