//! Where the log goes: standard error, with the lines of a batch in few writes.

use std::cell::RefCell;
use std::io::{self, Write};

const MOST_HELD_BYTES: usize = 64 << 10;

thread_local! {
    static HELD: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
}

/// Takes a whole line at a time.
pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        HELD.with_borrow_mut(|held| {
            let Some(held) = held else { return io::stderr().write_all(line) };
            let written = if held.len() + line.len() > MOST_HELD_BYTES { release(held) } else { Ok(()) };
            held.extend_from_slice(line);
            written
        })?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        HELD.with_borrow_mut(|held| held.as_mut().map_or(Ok(()), release))
    }
}

fn release(held: &mut Vec<u8>) -> io::Result<()> {
    io::stderr().write_all(held.drain(..).as_slice())
}

/// What this thread logs meanwhile is all written by the end.
pub fn together(log: impl FnOnce()) {
    HELD.set(Some(Vec::with_capacity(MOST_HELD_BYTES)));
    log();
    let _ = Stderr.flush();
    HELD.set(None);
}
