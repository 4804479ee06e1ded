//! Builds the filter for wasm, so that the binary carries the module that it agrees with.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use wasm_encoder::{ExportSection, Module, RawSection};
use wasmparser::{Parser, Payload};

const TARGET: &str = "wasm32-wasip1";
/// The SDK exports every callback, and Envoy enters the VM for each that it finds. The filter has no use for these.
const UNUSED_CALLBACKS: [&str; 2] = ["proxy_on_done", "proxy_on_log"];
/// Envoy looks for the filter's allocator under a name that the C library has taken at link time.
const ALLOCATOR: (&str, &str) = ("turnout_malloc", "malloc");

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sources = ["plugin", "routing", "signals", "wire"].map(|name| format!("../filter/{name}"));
    for dir in sources.iter().map(String::as_str).chain(["../proto"]) {
        println!("cargo::rerun-if-changed={dir}/src\ncargo::rerun-if-changed={dir}/Cargo.toml");
    }
    println!("cargo::rerun-if-changed=../filter/signals/weights.bin");
    println!("cargo::rerun-if-changed=../proto/turnout\ncargo::rerun-if-changed=../Cargo.toml");

    let out = PathBuf::from(env::var("OUT_DIR")?);
    // OUT_DIR is <products>/build/<package>/<hash>/out. The outer build holds the lock on its own folder.
    let products = out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target folder")?;
    let target_dir = products.join("wasm");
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
    let module = fit_exports(&std::fs::read(target_dir.join(TARGET).join(profile).join("turnout_plugin.wasm"))?)?;
    // The second is for `make dist`, which cannot know OUT_DIR.
    for file in [out.join("filter.wasm"), products.join("turnout-filter.wasm")] {
        std::fs::write(file, &module)?;
    }
    Ok(())
}

fn fit_exports(bytes: &[u8]) -> wasmparser::Result<Vec<u8>> {
    let mut module = Module::new();
    for payload in Parser::new(0).parse_all(bytes) {
        let payload = payload?;
        if let Payload::ExportSection(exports) = payload {
            let mut kept = ExportSection::new();
            for export in exports {
                let export = export?;
                if !UNUSED_CALLBACKS.contains(&export.name) {
                    let name = if export.name == ALLOCATOR.0 { ALLOCATOR.1 } else { export.name };
                    kept.export(name, export.kind.into(), export.index);
                }
            }
            module.section(&kept);
        } else if let Some((id, range)) = payload.as_section() {
            module.section(&RawSection { id, data: &bytes[range.start as usize..range.end as usize] });
        }
    }
    Ok(module.finish())
}
