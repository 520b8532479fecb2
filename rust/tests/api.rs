//! These need no sensor. tests/rust/test_crate.py in the repository also runs the one that needs the stand-in driver.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::{cell::Cell, env, fs, panic, process, thread, time::Duration};

use truewatt::{analyze, measure, region, region_synced, Measurement, Options, Report};

/// Measurements see the marks of all threads, so tests take turns.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn simulated() -> Options {
    Options::new().set("simulate", "v100")
}

fn scratch(name: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

fn pause() {
    thread::sleep(Duration::from_millis(30));
}

/// The JSON has a line for each region.
fn line_of<'a>(report: &'a Report, region: &str) -> &'a str {
    let start = format!("{{\"name\": \"{region}\"");
    report.json().lines().find(|line| line.contains(&start)).unwrap_or_else(|| panic!("no {region} in {report}"))
}

#[test]
#[ignore = "needs the stand-in driver"]
fn known_power_is_measured() {
    let _turn = turn();
    let work = env::var_os("STANDIN_WORK").unwrap();
    let mut measurement = Measurement::start(&Options::new()).unwrap();
    assert!(process::Command::new(work).args(["0", "300", "1.5"]).status().unwrap().success());
    let now = measurement.so_far().unwrap();
    let total = *measurement.stop().unwrap().total().unwrap();
    let truth = |duration_s: f64| 300.0 * 1.5 + 72.0 * (duration_s - 1.5);
    assert!((total.energy.unwrap().energy_j / truth(total.duration_s) - 1.0).abs() < 0.02, "{total:?}");
    assert!(now.low_j < truth(now.duration_s) && truth(now.duration_s) < now.high_j, "{now:?}");
    assert!(total.complete && total.resolved && !total.simulated && !now.simulated);
}

#[test]
fn a_log_of_known_power_gives_its_energy() {
    let log = scratch(OsStr::from_bytes(b"not-utf8-\xff.csv"));
    let rows: String = (0..=100).map(|tick| format!("{},250\n", f64::from(tick) / 10.0)).collect();
    fs::write(&log, format!("time [s],gpu0 power [W]\n{rows}")).unwrap();
    let report = analyze(&[&log], &Options::new().set("from", "2").set("to", "6")).unwrap();
    let (total, energy) = (report.total().unwrap(), report.energy().unwrap());
    assert!((energy.energy_j - 1000.0).abs() < 1.0 && (energy.raw_j - 1000.0).abs() < 1.0, "{energy:?}");
    assert!(energy.low_j <= 1000.0 && 1000.0 <= energy.high_j);
    assert!((total.mean_w.unwrap() - 250.0).abs() < 0.25 && (total.duration_s - 4.0).abs() < 1e-9);
    assert!(total.complete && !total.simulated);
    assert_eq!(total.warnings, report.json().matches("{\"code\": ").count());
}

#[test]
fn a_recording_gives_the_result_again() {
    let _turn = turn();
    let recording = scratch("again.twr");
    let (value, report) = measure(&simulated().set("output", &recording).flag("force"), || {
        pause();
        7
    })
    .unwrap();
    assert!(value == 7 && report.total().unwrap().simulated && report.to_string().contains("Energy"));
    assert_eq!(analyze(&[recording], &Options::new()).unwrap().total(), report.total());
}

#[test]
fn regions_end_with_their_guards() {
    let _turn = turn();
    let waits = Cell::new(0);
    let wait = || waits.set(waits.get() + 1);
    region_synced("unmeasured", wait).end();
    assert!(!truewatt::active() && waits.get() == 0);

    let ((), report) = measure(&simulated(), || {
        for _ in 0..3 {
            let step = region_synced("step", wait);
            step.count("tokens", 100.0);
            pause();
        }
        truewatt::count("step", "tokens", 12.0);
        let moved = region("moved");
        thread::spawn(move || (pause(), moved.end())).join().unwrap();
        let _long = region(&"x".repeat(300));
        let _cut = region("cut\0off");
        let failed = panic::catch_unwind(|| {
            let _region = region_synced("failed", || assert!(!thread::panicking()));
            pause();
            panic!("on purpose");
        });
        assert!(failed.is_err());
    })
    .unwrap();
    assert_eq!(waits.get(), 6);
    for part in ["\"count\": 3,", "\"timing\": \"synced\"", "\"amount\": 312,"] {
        assert!(line_of(&report, "step").contains(part), "{part}");
    }
    for name in ["moved", "cut", "failed", &"x".repeat(255)] {
        assert!(line_of(&report, name).contains("\"timing\": \"host\""), "{name}");
    }
    assert!(!report.json().contains("unbalanced_marks") && !report.json().contains("unmeasured"));
}

#[test]
fn a_measurement_moves_between_threads_and_ends_when_dropped() {
    let _turn = turn();
    let mut measurement = Measurement::start(&simulated()).unwrap();
    assert!(truewatt::active());
    let now = thread::spawn(move || (pause(), measurement.so_far().unwrap()).1).join().unwrap();
    assert!(now.simulated && now.energy_j > 0.0 && now.duration_s >= 0.03);
    assert!(!truewatt::active());
}

#[test]
fn failures_have_a_cause_and_a_remedy() {
    let _turn = turn();
    for (error, word) in [
        (measure(&Options::new().set("rate", "fast"), || unreachable!()).map(|((), _)| ()).unwrap_err(), "--rate"),
        (Measurement::start(&Options::new().set("gpu", "0\0")).unwrap_err(), "NUL"),
        (analyze(&["missing.csv"], &Options::new()).unwrap_err(), "missing.csv"),
    ] {
        assert!(error.cause().contains(word) && !error.cause().contains("to fix"), "{error}");
        assert_eq!(error.to_string(), format!("{}\nto fix: {}", error.cause(), error.remedy().unwrap()));
    }
}
