//! An event stream as the HTML standard reads it.

#[derive(Debug, Default, PartialEq)]
pub struct Event {
    pub name: Vec<u8>,
    pub data: Vec<Vec<u8>>,
    /// Just past its blank line.
    pub end: usize,
}

/// Also those without data, which the standard does not dispatch. What follows the last blank line is no event.
pub fn read(stream: &[u8]) -> Vec<Event> {
    let (mut events, mut event, mut at) = (Vec::new(), Event::default(), 0);
    while let Some(length) = stream[at..].iter().position(|byte| matches!(byte, b'\r' | b'\n')) {
        let line = &stream[at..at + length];
        at += length + if stream[at + length..].starts_with(b"\r\n") { 2 } else { 1 };
        if line.is_empty() {
            events.push(Event { end: at, ..std::mem::take(&mut event) });
        } else if let Some(name) = line.strip_prefix(b"event:") {
            event.name = name.trim_ascii().to_vec();
        } else if let Some(data) = line.strip_prefix(b"data:") {
            event.data.push(data.trim_ascii().to_vec());
        }
    }
    events
}

/// The data of each event that has any.
pub fn data(stream: &[u8]) -> Vec<Vec<u8>> {
    read(stream).iter().map(|event| event.data.join(&b'\n')).filter(|data| !data.is_empty()).collect()
}
