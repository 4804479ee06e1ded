//! The VM's allocator.
//!
//! A call makes about a hundred small allocations, in code that has gone cold since the last call. Small blocks are
//! therefore kept by size when they are freed, and handed out again last in, first out, while they are still cached.

#![expect(unsafe_code, reason = "an allocator deals in raw memory")]

use std::alloc::{GlobalAlloc, Layout, handle_alloc_error};
use std::cell::Cell;
use std::ptr;

use talc::wasm::{WasmDynamicTalc, new_wasm_dynamic_allocator};

/// Small blocks are aligned to this, and their sizes are multiples of it.
const STEP: usize = 16;
const SHELVES: usize = 128;
/// Past this, blocks go back to the heap, so that a burst does not fragment it for good.
const SHELF_BYTES: usize = 32 << 10;

#[global_allocator]
static HEAP: Heap = Heap {
    heap: new_wasm_dynamic_allocator(),
    shelves: [const { Shelf { top: Cell::new(ptr::null_mut()), bytes: Cell::new(0) } }; SHELVES],
};

struct Heap {
    heap: WasmDynamicTalc,
    shelves: [Shelf; SHELVES],
}

/// Free blocks of one size. Each holds the address of the next.
struct Shelf {
    top: Cell<*mut u8>,
    bytes: Cell<usize>,
}

// SAFETY: a VM has one thread.
unsafe impl Sync for Heap {}

impl Heap {
    /// The shelf for a layout, and the layout of its blocks.
    #[inline(always)]
    fn shelf(&self, layout: Layout) -> Option<(&Shelf, Layout)> {
        let index = layout.size().wrapping_sub(1) / STEP;
        let shelf = self.shelves.get(index).filter(|_| layout.align() <= STEP)?;
        Some((shelf, Layout::from_size_align((index + 1) * STEP, STEP).ok()?))
    }
}

// SAFETY: every block comes from `heap`, and goes back to it with the layout that it was taken with. A block on a shelf
// is in no one's use, and has the size and alignment to hold an address.
unsafe impl GlobalAlloc for Heap {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match self.shelf(layout) {
            Some((shelf, block)) if !shelf.top.get().is_null() => {
                shelf.bytes.set(shelf.bytes.get() - block.size());
                shelf.top.replace(unsafe { shelf.top.get().cast::<*mut u8>().read() })
            }
            small => or_crash(unsafe { self.heap.alloc(small.map_or(layout, |(_, block)| block)) }, layout),
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, freed: *mut u8, layout: Layout) {
        match self.shelf(layout) {
            Some((shelf, block)) if shelf.bytes.get() < SHELF_BYTES => {
                shelf.bytes.set(shelf.bytes.get() + block.size());
                unsafe { freed.cast::<*mut u8>().write(shelf.top.replace(freed)) }
            }
            small => unsafe { self.heap.dealloc(freed, small.map_or(layout, |(_, block)| block)) },
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let wanted = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        match [layout, wanted].map(|layout| self.shelf(layout).map(|(_, block)| block)) {
            [None, None] => or_crash(unsafe { self.heap.realloc(old, layout, size) }, wanted),
            [before, after] if before == after => old,
            _ => unsafe {
                let new = self.alloc(wanted);
                new.copy_from_nonoverlapping(old, size.min(layout.size()));
                self.dealloc(old, layout);
                new
            },
        }
    }
}

/// Running out of memory is no panic, and reaches no hook.
fn or_crash(block: *mut u8, layout: Layout) -> *mut u8 {
    if block.is_null() {
        crate::cohort::abandon();
        handle_alloc_error(layout);
    }
    block
}
