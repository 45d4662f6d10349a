//! Reads fields from the front of some bytes.

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// `count` bytes, or as many as the capture has left.
    pub fn up_to(&mut self, count: usize) -> &'a [u8] {
        self.take(count.min(self.0.len())).unwrap_or_default()
    }

    /// A big-endian number.
    pub fn number(&mut self, bytes: usize) -> Option<usize> {
        Some(self.take(bytes)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// What was captured of a field that its length stands before.
    pub fn field(&mut self, length_bytes: usize) -> Option<&'a [u8]> {
        self.number(length_bytes).map(|length| self.up_to(length))
    }

    /// QUIC's number, whose first two bits give its size.
    pub fn variable(&mut self) -> Option<usize> {
        let bytes = 1 << (self.0.first()? >> 6);
        Some(self.number(bytes)? & (u64::MAX >> (66 - 8 * bytes)) as usize)
    }
}
