//! measure.h. The library owns its structs and may add members at their ends, so they are only read through pointers.

use std::ffi::CStr;
use std::os::raw::{c_char, c_int};

#[repr(C)]
pub struct Measurement {
    _opaque: [u8; 0],
}

#[repr(C)]
pub struct Total {
    pub energy_j: f64,
    pub low_j: f64,
    pub high_j: f64,
    pub raw_j: f64,
    pub mean_w: f64,
    pub duration_s: f64,
    pub tolerance: f64,
    pub resolved: c_int,
    pub complete: c_int,
    pub simulated: c_int,
    pub warnings: c_int,
}

#[repr(C)]
pub struct Running {
    pub energy_j: f64,
    pub low_j: f64,
    pub high_j: f64,
    pub watts: f64,
    pub duration_s: f64,
    pub simulated: c_int,
}

extern "C" {
    pub fn truewatt_start(options: *const *const c_char) -> *mut Measurement;
    pub fn truewatt_analyze(paths: *const *const c_char, options: *const *const c_char) -> *mut Measurement;
    pub fn truewatt_stop(measurement: *mut Measurement) -> *const Total;
    pub fn truewatt_json(measurement: *mut Measurement) -> *const c_char;
    pub fn truewatt_text(measurement: *mut Measurement) -> *const c_char;
    pub fn truewatt_so_far(measurement: *mut Measurement, device: *const c_char) -> *const Running;
    pub fn truewatt_free(measurement: *mut Measurement);
    pub fn truewatt_error() -> *const c_char;
}

/// A copy of the library's text, in which a file's name need not be UTF-8.
///
/// # Safety
///
/// `text` is null or ends with NUL.
pub unsafe fn copy_of(text: *const c_char) -> Option<String> {
    (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
}
