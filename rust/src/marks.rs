use std::fmt;
use std::os::raw::{c_char, c_int, c_longlong};

// As in truewatt.h. Any thread may call these, and they copy the names.
extern "C" {
    fn truewatt_begin(name: *const c_char);
    fn truewatt_end(name: *const c_char);
    fn truewatt_begin_synced(name: *const c_char);
    fn truewatt_end_synced(name: *const c_char);
    fn truewatt_region_at(name: *const c_char, start_ns: c_longlong, end_ns: c_longlong);
    fn truewatt_active() -> c_int;
    fn truewatt_count(name: *const c_char, unit: *const c_char, amount: f64);
}

const NAME_BYTES: usize = 255;

/// As much of a name as the library reads. It is held in place, so that a mark allocates nothing.
struct Name([u8; NAME_BYTES + 1]);

impl Name {
    fn new(text: &str) -> Self {
        let mut bytes = [0; NAME_BYTES + 1];
        let length = text.len().min(NAME_BYTES);
        bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
        Self(bytes)
    }

    /// The last byte is always NUL.
    fn as_ptr(&self) -> *const c_char {
        self.0.as_ptr().cast()
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(self.0.split(|&byte| byte == 0).next().unwrap_or_default()).fmt(out)
    }
}

/// An open region. It ends when it is dropped, also in a panic.
///
/// It may move to another thread, as across an `await`. Regions of one name are not told apart: an end closes the
/// latest open one of its thread, or else the oldest of any.
#[must_use = "the region ends when this is dropped; keep it with `let _region = ...`"]
pub struct Region<Wait: FnMut() = fn()> {
    name: Name,
    wait: Option<Wait>,
}

/// Starts a region. Regions may nest, overlap and repeat. A name counts up to its 255th byte, or to a NUL.
///
/// ```
/// for step in 0..3 {
///     let _region = truewatt::region("step"); // `let _ =` would end it at once
///     println!("{step}");
/// }
/// ```
pub fn region(name: &str) -> Region {
    let name = Name::new(name);
    // SAFETY: a Name ends with NUL.
    unsafe { truewatt_begin(name.as_ptr()) };
    Region { name, wait: None }
}

/// Starts a region of GPU work, with "synced" timing.
///
/// `wait` must return once the GPU has done its queued work. It is called before both ends, but only while something
/// measures. A region that ends in a panic does not wait, and has "host" timing.
///
/// ```
/// # fn synchronize_device() {}
/// let _region = truewatt::region_synced("matmul", synchronize_device);
/// ```
pub fn region_synced<Wait: FnMut()>(name: &str, mut wait: Wait) -> Region<Wait> {
    let name = Name::new(name);
    if active() {
        wait();
    }
    // SAFETY: a Name ends with NUL.
    unsafe { truewatt_begin_synced(name.as_ptr()) };
    Region { name, wait: Some(wait) }
}

impl<Wait: FnMut()> Region<Wait> {
    /// Adds to the work that this region has done, as [`count`] does.
    pub fn count(&self, unit: &str, amount: f64) {
        // SAFETY: a Name ends with NUL, and the temporary one outlives the call.
        unsafe { truewatt_count(self.name.as_ptr(), Name::new(unit).as_ptr(), amount) }
    }

    /// Ends the region before the end of its scope.
    pub fn end(self) {}
}

impl<Wait: FnMut()> Drop for Region<Wait> {
    fn drop(&mut self) {
        match &mut self.wait {
            // The GPU may be why the thread panics, and a second panic would abort the process.
            Some(wait) if !std::thread::panicking() => {
                if active() {
                    wait();
                }
                // SAFETY: a Name ends with NUL.
                unsafe { truewatt_end_synced(self.name.as_ptr()) }
            }
            // SAFETY: as above.
            _ => unsafe { truewatt_end(self.name.as_ptr()) },
        }
    }
}

impl<Wait: FnMut()> fmt::Debug for Region<Wait> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Region").field("name", &self.name).field("synced", &self.wait.is_some()).finish()
    }
}

/// Marks a region that is over, with the times at which its work really ran, in nanoseconds of `CLOCK_BOOTTIME`.
pub fn region_at(name: &str, start_ns: i64, end_ns: i64) {
    // SAFETY: a Name ends with NUL, and the temporary outlives the call.
    unsafe { truewatt_region_at(Name::new(name).as_ptr(), start_ns, end_ns) }
}

/// Adds to the work that the region `name` has done, such as 512 "tokens". The unit "flop" also gives GFLOP/s per watt.
pub fn count(name: &str, unit: &str, amount: f64) {
    // SAFETY: a Name ends with NUL, and the temporaries outlive the call.
    unsafe { truewatt_count(Name::new(name).as_ptr(), Name::new(unit).as_ptr(), amount) }
}

/// Whether anything is measuring this process.
pub fn active() -> bool {
    // SAFETY: it has no precondition.
    unsafe { truewatt_active() != 0 }
}
