//! Builds the filter for wasm, so that the binary carries the module that it agrees with.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const TARGET: &str = "wasm32-wasip1";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sources = ["plugin", "routing", "signals", "wire"].map(|name| format!("../filter/{name}"));
    for dir in sources.iter().map(String::as_str).chain(["../proto"]) {
        println!("cargo::rerun-if-changed={dir}/src\ncargo::rerun-if-changed={dir}/Cargo.toml");
    }
    println!("cargo::rerun-if-changed=../filter/signals/weights.bin");
    println!("cargo::rerun-if-changed=../proto/turnout\ncargo::rerun-if-changed=../Cargo.toml");

    let out = PathBuf::from(env::var("OUT_DIR")?);
    // OUT_DIR is <target>/<profile>/build/<package>/out. The outer build holds the lock on its own folder.
    let target_dir = out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target folder")?.join("wasm");
    let profile = if env::var("PROFILE")? == "release" { "filter" } else { "filter-dev" };
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--package", "turnout-plugin", "--target", TARGET, "--profile", profile, "--target-dir"])
        .arg(&target_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+simd128")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err(
            format!("the filter did not build; if its target is missing, run `rustup target add {TARGET}`").into()
        );
    }
    std::fs::copy(target_dir.join(TARGET).join(profile).join("turnout_plugin.wasm"), out.join("filter.wasm"))?;
    Ok(())
}
