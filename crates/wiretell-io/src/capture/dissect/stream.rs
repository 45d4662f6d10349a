//! Puts pieces of a stream back in order, whether they came late, twice or not at all.

/// The known stretches of a stream, each with its offset, in order. They neither overlap nor touch.
pub(super) struct Stream(Vec<(usize, Vec<u8>)>);

impl Stream {
    pub fn new<'a>(pieces: impl Iterator<Item = (usize, &'a [u8])>) -> Self {
        let (mut pieces, mut stretches) = (pieces.collect::<Vec<_>>(), Vec::<(usize, Vec<u8>)>::new());
        pieces.sort_by_key(|piece| piece.0);
        for (offset, bytes) in pieces {
            match stretches.last_mut() {
                Some((start, known)) if offset - *start <= known.len() => {
                    known.extend(bytes.get(known.len() - (offset - *start)..).unwrap_or_default());
                }
                _ => stretches.push((offset, bytes.to_vec())),
            }
        }
        Self(stretches)
    }

    /// The bytes from an offset to the next gap.
    pub fn from(&self, offset: usize) -> &[u8] {
        let before = self.0.iter().rfind(|(start, _)| *start <= offset);
        before.and_then(|(start, known)| known.get(offset - start..)).unwrap_or_default()
    }
}
