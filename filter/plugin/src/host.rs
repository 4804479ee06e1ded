//! Envoy's host calls, in the forms that the plugin uses.

use std::ptr;
use std::time::UNIX_EPOCH;

use proxy_wasm::hostcalls;
use proxy_wasm::types::{BufferType, LogLevel, MapType, Status};

/// A header map as Envoy lays it out. The SDK would copy each name and value out of it.
#[expect(unsafe_code, reason = "the SDK has no call for this")]
pub fn read_map(map: MapType) -> Vec<u8> {
    #[link(wasm_import_module = "env")]
    unsafe extern "C" {
        fn proxy_get_header_map_pairs(map: MapType, data: *mut *mut u8, size: *mut usize) -> Status;
    }
    let (mut data, mut size) = (ptr::null_mut(), 0);
    // SAFETY: Envoy takes exactly `size` bytes from the global allocator, fills them, and keeps no hold on them.
    unsafe {
        match proxy_get_header_map_pairs(map, &mut data, &mut size) {
            Status::Ok if !data.is_null() => Vec::from_raw_parts(data, size, size),
            _ => Vec::new(),
        }
    }
}

/// Replaces the whole map. Envoy withdraws a map once it has been let through, and the SDK then panics.
pub fn set_headers(map: MapType, headers: Vec<(&str, &str)>) {
    let _ = hostcalls::set_map(map, headers);
}

pub fn read_body(buffer: BufferType, size: usize) -> Vec<u8> {
    read_part(buffer, 0, size)
}

pub fn append_body(bytes: &mut Vec<u8>, buffer: BufferType, start: usize, size: usize) {
    bytes.extend_from_slice(&read_part(buffer, start, size));
}

fn read_part(buffer: BufferType, start: usize, size: usize) -> Vec<u8> {
    if size == 0 { Vec::new() } else { hostcalls::get_buffer(buffer, start, size).ok().flatten().unwrap_or_default() }
}

/// Replaces the `size` bytes that Envoy holds. Envoy can only replace a prefix or append.
pub fn write_body<'a>(buffer: BufferType, size: usize, pieces: impl IntoIterator<Item = &'a [u8]>) {
    let mut pieces = pieces.into_iter();
    let _ = hostcalls::set_buffer(buffer, 0, size, pieces.next().unwrap_or_default());
    for piece in pieces {
        let _ = hostcalls::set_buffer(buffer, usize::MAX, 0, piece);
    }
}

pub fn property(path: &[&str]) -> Option<String> {
    String::from_utf8(hostcalls::get_property(path.to_vec()).ok()??).ok()
}

pub fn set_property(name: &str, value: &str) {
    let _ = hostcalls::set_property(vec![name], Some(value.as_bytes()));
}

pub fn now_ms() -> u64 {
    let since_epoch = hostcalls::get_current_time().ok().and_then(|now| now.duration_since(UNIX_EPOCH).ok());
    since_epoch.map_or(0, |elapsed| elapsed.as_millis() as u64)
}

pub fn warn(message: &str) {
    let _ = hostcalls::log(LogLevel::Warn, message);
}
