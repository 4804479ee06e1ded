//! Taking bytes from Envoy with one copy. Envoy asks the module for memory, and writes into what it is given.

#![expect(unsafe_code, reason = "the SDK copies what these calls return, or has it put in a block of its own")]

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use proxy_wasm::types::{BufferType, MapType, Status};

#[link(wasm_import_module = "env")]
unsafe extern "C" {
    fn proxy_get_header_map_pairs(map: MapType, data: *mut *mut u8, size: *mut usize) -> Status;
    fn proxy_get_buffer_bytes(
        buffer: BufferType,
        start: usize,
        most: usize,
        data: *mut *mut u8,
        size: *mut usize,
    ) -> Status;
}

thread_local! {
    /// Where the answer to the host call in progress is to go.
    static ROOM: Cell<Option<NonNull<[MaybeUninit<u8>]>>> = const { Cell::new(None) };
}

/// The build exports this as `malloc`, which Envoy prefers to the SDK's callback.
#[unsafe(no_mangle)]
extern "C" fn turnout_malloc(size: usize) -> *mut u8 {
    match ROOM.take() {
        Some(room) if size <= room.len() => room.as_ptr().cast(),
        _ => Box::into_raw(Box::<[u8]>::new_uninit_slice(size)).cast(),
    }
}

/// A header map as Envoy lays it out.
pub fn read_map(map: MapType) -> Vec<u8> {
    let (mut data, mut size) = (ptr::null_mut(), 0);
    // SAFETY: Envoy takes exactly `size` bytes from the global allocator, fills them, and keeps no hold on them.
    unsafe {
        match proxy_get_header_map_pairs(map, &mut data, &mut size) {
            Status::Ok if !data.is_null() => Vec::from_raw_parts(data, size, size),
            _ => Vec::new(),
        }
    }
}

/// Appends `most` bytes of the buffer from `start` on, or as many as it has.
pub fn append_body(bytes: &mut Vec<u8>, buffer: BufferType, start: usize, most: usize) {
    if most == 0 {
        return;
    }
    bytes.reserve(most);
    let room = NonNull::from(bytes.spare_capacity_mut());
    let (mut data, mut size) = (ptr::null_mut(), 0);
    ROOM.set(Some(room));
    // SAFETY: the room is handed out only for what fits in it, and Envoy fills the `size` bytes that it asks for.
    unsafe {
        if proxy_get_buffer_bytes(buffer, start, most, &mut data, &mut size) == Status::Ok
            && data == room.as_ptr().cast()
        {
            bytes.set_len(bytes.len() + size);
        }
    }
    ROOM.set(None);
}
