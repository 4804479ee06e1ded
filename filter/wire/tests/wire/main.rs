//! The wire crate as the filter uses it. These tests run natively, and as SIMD wasm under `tools/test-wasm`.

mod encodings;
mod failures;
mod fitting;
mod golden;
mod properties;
mod reasoning;
mod requests;
mod scanning;
mod streams;
mod support;
mod tool_calls;
mod usage;

#[cfg(not(target_arch = "wasm32"))]
use core::prelude::v1::test;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;
