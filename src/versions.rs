//! The format numbers of the files that users store.
//!
//! The number is read before the rest, since a later format may have keys that this release does not know.

use serde::Deserialize;
use toml::Spanned;

use crate::error::{Error, Excerpt, Result};

/// `what` is the kind of file, such as `a bundle`, and `newest` its last format that this release reads.
pub fn check(name: &str, what: &str, format: u32, newest: u32) -> Result<()> {
    let fact = format!("`{name}` is {what} of format {format}");
    match format {
        0 => Err(Error::new(format!("{fact}, and formats start at 1"))),
        _ if format > newest => Err(Error::new(format!("{fact}, made by a newer ptxray"))
            .with_help(format!("this release reads format {newest}, so install a later one"))),
        _ => Ok(()),
    }
}

/// As [`check`], for a `format` key that is 1 when absent. Any other fault is left to the file's reader.
pub fn check_toml(name: &str, what: &str, text: &str, newest: u32) -> Result<()> {
    #[derive(Deserialize)]
    struct Header {
        format: Spanned<u32>,
    }
    let Ok(Header { format }) = toml::from_str(text) else { return Ok(()) };
    check(name, what, *format.get_ref(), newest)
        .map_err(|error| error.at(Excerpt::new(name, text, format.span())))
}
