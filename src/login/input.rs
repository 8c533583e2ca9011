//! One part of a login, and the error that names it.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The size of the largest Secret. It also ends the read of a device that was named by mistake.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Why a login cannot be used. It never quotes an [`Input`]'s bytes, nor a parser's error that might.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Invalid(String);

/// A credential, a certificate or a key. It is not `Debug`, so that no log can show it.
pub(crate) struct Input {
    name: String,
    bytes: Vec<u8>,
}

impl Input {
    /// `name` is the subject of a sentence about it, such as `tls.key in the Secret nats`.
    pub(crate) fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }

    /// The contents of a file, named by its path.
    pub(crate) fn read(path: &Path) -> Result<Self, Invalid> {
        let mut input = Self::new(path.display().to_string(), []);
        match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut input.bytes)) {
            Ok(size) if size as u64 > MAX_FILE_BYTES => Err(input.invalid("is larger than 1 MiB")),
            Ok(_) => Ok(input),
            Err(error) => Err(input.invalid(format_args!("cannot be read: {error}"))),
        }
    }

    /// Whether it holds no more than a line end.
    #[cfg(feature = "kubernetes")]
    pub(crate) fn is_empty(&self) -> bool {
        self.text().is_ok_and(str::is_empty)
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// The text, without the byte order mark and the final line end that editors add.
    pub(super) fn text(&self) -> Result<&str, Invalid> {
        let text = str::from_utf8(&self.bytes).map_err(|_| self.invalid("is not UTF-8 text"))?;
        Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
    }

    pub(super) fn invalid(&self, predicate: impl Display) -> Invalid {
        Invalid(format!("{} {predicate}", self.name))
    }
}
