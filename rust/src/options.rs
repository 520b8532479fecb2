use std::ffi::{CString, OsStr, OsString};
use std::os::raw::c_char;
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use crate::Error;

/// The options of `truewatt run` or `truewatt analyze`, without their dashes. They are checked when they are used.
///
/// ```
/// let options = truewatt::Options::new().set("gpu", "0").set("output", "job.twr").flag("force");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Options(Vec<OsString>);

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an option with a value, which may be a path.
    pub fn set(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut option = OsString::from(format!("{name}="));
        option.push(value);
        self.0.push(option);
        self
    }

    /// Adds an option that takes no value.
    pub fn flag(mut self, name: &str) -> Self {
        self.0.push(name.into());
        self
    }

    pub(crate) fn to_list(&self) -> Result<List, Error> {
        List::new(self.0.iter().map(OsString::as_os_str))
    }
}

/// C strings, in a list that ends with null.
pub(crate) struct List {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

impl List {
    pub(crate) fn new<'a>(items: impl Iterator<Item = &'a OsStr>) -> Result<Self, Error> {
        let refuse = |item| Error::new(format!("{item:?} holds a NUL byte"), "take it out");
        let strings: Vec<_> =
            items.map(|item| CString::new(item.as_bytes()).map_err(|_| refuse(item))).collect::<Result<_, _>>()?;
        let pointers = strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect();
        Ok(Self { pointers, _strings: strings })
    }

    pub(crate) fn as_ptr(&self) -> *const *const c_char {
        self.pointers.as_ptr()
    }
}
