fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=turnout");
    let files = protox::compile(["turnout/v1/feed.proto", "turnout/v1/report.proto"], ["."])?;
    let grpc = std::env::var_os("CARGO_FEATURE_GRPC").is_some();
    tonic_prost_build::configure().build_client(grpc).build_server(grpc).compile_fds(files)?;
    if grpc {
        let mut ops = protox::Compiler::new(["."])?;
        ops.include_imports(true).include_source_info(true).open_file("turnout/ops/v1/ops.proto")?;
        std::fs::write(
            std::path::Path::new(&std::env::var("OUT_DIR")?).join("ops.bin"),
            ops.encode_file_descriptor_set(),
        )?;
        tonic_prost_build::configure().build_client(false).compile_fds(ops.file_descriptor_set())?;
    }
    Ok(())
}
