//! Envoy's host calls, in the forms that the plugin uses.

use std::time::UNIX_EPOCH;

use proxy_wasm::hostcalls;
use proxy_wasm::types::{BufferType, LogLevel, MapType};

/// Header names are lower-case.
#[derive(Clone, Default)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    /// The SDK's own text calls panic on a value that is not UTF-8. Such a header is left out.
    pub fn read(map: MapType) -> Self {
        let pairs = hostcalls::get_map_bytes(map).unwrap_or_default().into_iter();
        Self(pairs.filter_map(|(name, value)| Some((name, String::from_utf8(value).ok()?))).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(it, _)| *it == name).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn push(&mut self, name: &str, value: impl Into<String>) {
        self.0.push((name.to_owned(), value.into()));
    }
}

/// Envoy and turnout steer calls with these, so neither a caller nor a provider may supply them.
pub fn is_private(header: &str) -> bool {
    header.starts_with("x-envoy-") || header.starts_with("x-turnout-")
}

/// Replaces the whole map. Envoy withdraws a map once it has been let through, and the SDK then panics.
pub fn set_headers(map: MapType, headers: Vec<(&str, &str)>) {
    let _ = hostcalls::set_map(map, headers);
}

pub fn read_body(buffer: BufferType, size: usize) -> Vec<u8> {
    if size == 0 { Vec::new() } else { hostcalls::get_buffer(buffer, 0, size).ok().flatten().unwrap_or_default() }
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
