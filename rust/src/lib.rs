//! How much energy GPU and CPU work really used, and how sure that figure is.
//!
//! A [`region`] gets its own energy under `truewatt run`, and within `measure`. At other times it does nothing.
//!
//! ```
//! let decode = truewatt::region("decode");
//! // work
//! decode.count("tokens", 512.0); // optional: gives joules per token
//! ```
//!
//! The crate links the installed libraries, which it finds in `TRUEWATT_LIB_DIR` or else through `pkg-config`. Without
//! the default feature `measure`, it only marks regions.

#![warn(missing_docs, missing_debug_implementations)]

mod marks;
pub use marks::{active, count, region, region_at, region_synced, Region};

#[cfg(feature = "measure")]
mod error;
#[cfg(feature = "measure")]
mod measurement;
#[cfg(feature = "measure")]
mod options;
#[cfg(feature = "measure")]
mod report;
#[cfg(feature = "measure")]
mod sys;
#[cfg(feature = "measure")]
pub use {
    error::Error,
    measurement::{analyze, measure, Measurement, SoFar},
    options::Options,
    report::{Energy, Report, Total},
};
