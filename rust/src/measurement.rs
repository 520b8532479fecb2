use std::path::Path;
use std::ptr::{self, NonNull};

use crate::options::List;
use crate::{sys, Error, Options, Report, Total};

/// A running measurement. Dropping it ends it with no result.
///
/// Measurements may nest and overlap, in any threads. The outermost pauses at both ends, to see idle power and to let
/// the sensors catch up.
///
/// ```
/// use truewatt::{Measurement, Options};
///
/// let mut measurement = Measurement::start(&Options::new().set("simulate", "v100"))?;
/// // work
/// println!("{:.0} W", measurement.so_far()?.watts);
/// println!("{}", measurement.stop()?);
/// # Ok::<(), truewatt::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "the measurement ends when this is dropped"]
pub struct Measurement(NonNull<sys::Measurement>);

// SAFETY: the library lets any one thread at a time use a measurement, and every call here takes it exclusively.
unsafe impl Send for Measurement {}

/// The energy up to a moment. What a sensor has yet to show is filled in at the present power.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SoFar {
    /// The best estimate.
    pub energy_j: f64,
    /// The lower end of its 95% interval, which is wide for the first seconds.
    pub low_j: f64,
    /// The upper end.
    pub high_j: f64,
    /// The present power.
    pub watts: f64,
    /// The time since the start.
    pub duration_s: f64,
    /// Whether the device is simulated.
    pub simulated: bool,
}

impl Measurement {
    /// Starts measuring, with the options of `truewatt run`. It fails if there is no sensor, or an option is wrong.
    pub fn start(options: &Options) -> Result<Self, Error> {
        let options = options.to_list()?;
        // SAFETY: the list ends with null, and outlives the call.
        Self::own(unsafe { sys::truewatt_start(options.as_ptr()) })
    }

    fn own(handle: *mut sys::Measurement) -> Result<Self, Error> {
        NonNull::new(handle).map(Self).ok_or_else(Error::last)
    }

    /// The energy up to now. It makes no fit and never waits.
    pub fn so_far(&mut self) -> Result<SoFar, Error> {
        // SAFETY: the handle is live, and the answer lasts until the next call with it.
        let now = unsafe { sys::truewatt_so_far(self.0.as_ptr(), ptr::null()).as_ref() }.ok_or_else(Error::last)?;
        let &sys::Running { energy_j, low_j, high_j, watts, duration_s, simulated } = now;
        Ok(SoFar { energy_j, low_j, high_j, watts, duration_s, simulated: simulated != 0 })
    }

    /// Ends the measurement, and waits for the sensors to catch up. Wait for your GPU first.
    pub fn stop(self) -> Result<Report, Error> {
        let handle = self.0.as_ptr();
        // SAFETY: the handle is live until `self` is dropped, and all that it lends is copied before that.
        unsafe {
            let json = sys::copy_of(sys::truewatt_json(handle)).ok_or_else(Error::last)?;
            let text = sys::copy_of(sys::truewatt_text(handle)).ok_or_else(Error::last)?;
            Ok(Report { total: sys::truewatt_stop(handle).as_ref().map(Total::from_c), json, text })
        }
    }
}

impl Drop for Measurement {
    fn drop(&mut self) {
        // SAFETY: this is the handle's only owner.
        unsafe { sys::truewatt_free(self.0.as_ptr()) }
    }
}

/// Measures `work`, which must wait for its GPU before it returns. The result is that of `truewatt run`.
///
/// If the measurement cannot start, `work` is not run. Where it must run anyway, or its value must outlive a failure
/// at the end, use a [`Measurement`].
///
/// ```
/// let options = truewatt::Options::new().set("simulate", "v100"); // with a real sensor, no option is needed
/// let (sum, report) = truewatt::measure(&options, || {
///     let _region = truewatt::region("sum");
///     (1..=1_000_000u64).sum::<u64>()
/// })?;
/// if let Some(energy) = report.energy() {
///     println!("{sum} took between {:.1} and {:.1} J", energy.low_j, energy.high_j);
/// }
/// # Ok::<(), truewatt::Error>(())
/// ```
pub fn measure<T>(options: &Options, work: impl FnOnce() -> T) -> Result<(T, Report), Error> {
    let measurement = Measurement::start(options)?;
    let value = work();
    Ok((value, measurement.stop()?))
}

/// The result of `truewatt analyze`, with that command's options, for recordings, logs or a job's folder.
///
/// ```no_run
/// let report = truewatt::analyze(&["nvidia-smi.csv"], &truewatt::Options::new().set("regions", "kernels.csv"))?;
/// println!("{report}");
/// # Ok::<(), truewatt::Error>(())
/// ```
pub fn analyze(paths: &[impl AsRef<Path>], options: &Options) -> Result<Report, Error> {
    let paths = List::new(paths.iter().map(|path| path.as_ref().as_os_str()))?;
    let options = options.to_list()?;
    // SAFETY: the lists end with null, and outlive the call.
    Measurement::own(unsafe { sys::truewatt_analyze(paths.as_ptr(), options.as_ptr()) })?.stop()
}
