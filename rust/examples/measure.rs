//! Measures a command: `cargo run --example measure -- sleep 1`. It prints the summary, and the JSON on stdout.

use std::{env, error::Error, process::Command, process::ExitCode};

fn run() -> Result<(), Box<dyn Error>> {
    let mut words = env::args_os().skip(1);
    let mut command = Command::new(words.next().ok_or("name a command")?);
    let (status, report) = truewatt::measure(&truewatt::Options::new(), || {
        let _region = truewatt::region("command");
        command.args(words).status()
    })?;
    eprintln!("{report}{}", status?);
    print!("{}", report.json());
    Ok(())
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
