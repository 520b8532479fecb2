use std::fmt;

use crate::sys;

/// An estimate, with its 95% interval for sampling, timing and model error.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Energy {
    /// The best estimate.
    pub energy_j: f64,
    /// The interval's lower end.
    pub low_j: f64,
    /// The interval's upper end.
    pub high_j: f64,
    /// What adding up the readings gives.
    pub raw_j: f64,
}

/// What the devices in the total used together.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Total {
    /// `None` if the readings give no energy, as when there is only one.
    pub energy: Option<Energy>,
    /// The mean power, if it is known.
    pub mean_w: Option<f64>,
    /// The time that the total covers.
    pub duration_s: f64,
    /// Of the sensors' calibration, as a fraction. It is not part of the interval.
    pub tolerance: f64,
    /// False if the interval reaches more than 20% from the estimate.
    pub resolved: bool,
    /// False if a device was not read throughout.
    pub complete: bool,
    /// Whether the device was simulated.
    pub simulated: bool,
    /// How many warnings the text and the JSON hold.
    pub warnings: usize,
}

impl Total {
    pub(crate) fn from_c(total: &sys::Total) -> Self {
        let &sys::Total { energy_j, low_j, high_j, raw_j, mean_w, duration_s, tolerance, .. } = total;
        Self {
            energy: (!energy_j.is_nan()).then_some(Energy { energy_j, low_j, high_j, raw_j }),
            mean_w: (!mean_w.is_nan()).then_some(mean_w),
            duration_s,
            tolerance,
            resolved: total.resolved != 0,
            complete: total.complete != 0,
            simulated: total.simulated != 0,
            warnings: total.warnings.try_into().unwrap_or_default(),
        }
    }
}

/// A result. It displays as the command's summary.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub(crate) total: Option<Total>,
    pub(crate) json: String,
    pub(crate) text: String,
}

impl Report {
    /// `None` only for the recording of a benchmark or a sweep.
    pub fn total(&self) -> Option<&Total> {
        self.total.as_ref()
    }

    /// The total's energy, if there is one.
    pub fn energy(&self) -> Option<Energy> {
        self.total?.energy
    }

    /// All of the result, with its regions, devices and warnings, as `--json` writes it.
    pub fn json(&self) -> &str {
        &self.json
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}
