use std::fmt;

use crate::sys;

const BEFORE_REMEDY: &str = "\nto fix: ";

/// What went wrong, and what can be done about it.
///
/// ```
/// let error = truewatt::Measurement::start(&truewatt::Options::new().set("speed", "3")).unwrap_err();
/// assert!(error.cause().contains("unknown option") && error.remedy().is_some());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    cause: String,
    remedy: Option<String>,
}

impl Error {
    pub(crate) fn new(cause: String, remedy: &str) -> Self {
        Self { cause, remedy: Some(remedy.to_owned()) }
    }

    /// Of this thread's last call that failed.
    pub(crate) fn last() -> Self {
        // SAFETY: the text is this thread's own, and lasts until its next failure.
        let text = unsafe { sys::copy_of(sys::truewatt_error()) }.unwrap_or_default();
        match text.rsplit_once(BEFORE_REMEDY) {
            Some((cause, remedy)) => Self::new(cause.to_owned(), remedy),
            None => Self { cause: text, remedy: None },
        }
    }

    /// What went wrong.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// What to try. An unforeseen failure, such as a lack of memory, has none.
    pub fn remedy(&self) -> Option<&str> {
        self.remedy.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cause)?;
        self.remedy().map_or(Ok(()), |remedy| write!(out, "{BEFORE_REMEDY}{remedy}"))
    }
}

impl std::error::Error for Error {}
