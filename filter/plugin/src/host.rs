//! Envoy's host calls, in the forms that the plugin uses.

mod transfer;

use std::time::UNIX_EPOCH;

use proxy_wasm::hostcalls;
use proxy_wasm::types::{BufferType, LogLevel, MapType};

pub use transfer::{append_body, read_map};

/// Replaces the whole map. Envoy withdraws a map once it has been let through, and the SDK then panics.
pub fn set_headers(map: MapType, headers: Vec<(&str, &str)>) {
    let _ = hostcalls::set_map(map, headers);
}

pub fn add_header(map: MapType, name: &str, value: &str) {
    let _ = hostcalls::add_map_value(map, name, value);
}

pub fn remove_header(map: MapType, name: &str) {
    let _ = hostcalls::set_map_value(map, name, None);
}

pub fn take_header(map: MapType, name: &str) -> Option<String> {
    let value = hostcalls::get_map_value_bytes(map, name).ok()??;
    remove_header(map, name);
    String::from_utf8(value).ok()
}

pub fn read_body(buffer: BufferType, size: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(size);
    append_body(&mut bytes, buffer, 0, size);
    bytes
}

/// Replaces the `size` bytes that Envoy holds. Envoy can only replace a prefix or append.
pub fn write_body<'a>(buffer: BufferType, size: usize, pieces: impl IntoIterator<Item = &'a [u8]>) {
    let mut pieces = pieces.into_iter();
    let first = pieces.next().unwrap_or_default();
    if size > 0 || !first.is_empty() {
        let _ = hostcalls::set_buffer(buffer, 0, size, first);
    }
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
    since_epoch.map_or(0, |elapsed| elapsed.as_secs() * 1000 + u64::from(elapsed.subsec_millis()))
}

pub fn warn(message: &str) {
    let _ = hostcalls::log(LogLevel::Warn, message);
}
