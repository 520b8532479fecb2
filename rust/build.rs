//! Finds the installed libraries.

use std::{env, process::Command};

fn folder_from_pkg_config(package: &str) -> Option<String> {
    let program = env::var_os("PKG_CONFIG").unwrap_or_else(|| "pkg-config".into());
    let answer = Command::new(program).args(["--variable=libdir", package]).output().ok()?;
    let folder = String::from_utf8(answer.stdout).ok()?;
    answer.status.success().then(|| folder.trim_end().to_owned())
}

fn main() {
    for variable in ["TRUEWATT_LIB_DIR", "PKG_CONFIG", "PKG_CONFIG_PATH"] {
        println!("cargo:rerun-if-env-changed={variable}");
    }
    let measures = env::var_os("CARGO_FEATURE_MEASURE").is_some();
    let package = if measures { "truewatt-measure" } else { "truewatt" };
    match env::var("TRUEWATT_LIB_DIR").ok().or_else(|| folder_from_pkg_config(package)) {
        Some(folder) => {
            println!("cargo:rustc-link-search=native={folder}");
            // Cargo gives this only to the crate's own tests and examples. Dependents get DEP_TRUEWATT_LIB_DIR.
            println!("cargo:rustc-link-arg=-Wl,-rpath,{folder}");
            println!("cargo:lib_dir={folder}");
        }
        // No failure: the linker may know the folder, and `cargo check` needs none.
        None => println!("cargo:warning=pkg-config does not know {package}; if linking fails, set TRUEWATT_LIB_DIR"),
    }
    if measures {
        println!("cargo:rustc-link-lib=dylib=truewatt-measure");
    }
    println!("cargo:rustc-link-lib=dylib=truewatt");
}
