//! PERT's tokens: two bytes of payload each, the first byte high.

use rand::seq::index::sample;
use wiretell_core::Seed;

use crate::Input;

/// Fills up a packet in other programs. No op of ours ever sees it.
pub const PAD: u32 = 1 << 16;
/// Opens each packet.
pub const CLS: u32 = PAD + 1;
/// Stands for a hidden token.
pub const UNK: u32 = PAD + 2;
/// Every pair of bytes, and those three.
pub const VOCABULARY: usize = UNK as usize + 1;
/// The most tokens of a packet, [`CLS`] included.
pub const PACKET_TOKENS: usize = 128;

/// The share of tokens that pre-training hides.
const HIDDEN: f64 = 0.15;

/// The bytes of a packet that its tokens cover.
pub(crate) fn covered(payload: &[u8], overlap: bool) -> &[u8] {
    &payload[..payload.len().min(if overlap { PACKET_TOKENS } else { 2 * (PACKET_TOKENS - 1) })]
}

/// The starts from which a packet is read. Pairs that do not overlap are read from its first byte and from its second,
/// since a name gives other tokens when it lies one byte further on.
pub fn shifts(overlap: bool) -> std::ops::Range<usize> {
    0..2 - usize::from(overlap)
}

/// A packet from one of its [`shifts`]. It keeps at least one byte.
pub fn shifted(payload: &[u8], shift: usize) -> &[u8] {
    &payload[shift.min(payload.len().saturating_sub(1))..]
}

/// A packet's tokens, as the numbers of an [`Input`]. An odd last byte is followed by zero.
pub fn tokens(payload: &[u8], overlap: bool) -> impl Iterator<Item = f32> {
    let bytes = covered(payload, overlap);
    let starts = if overlap { 0..bytes.len().saturating_sub(1).max(bytes.len().min(1)) } else { 0..bytes.len() };
    let pair = |at: usize| f32::from(u16::from_be_bytes([bytes[at], bytes.get(at + 1).copied().unwrap_or(0)]));
    [CLS as f32].into_iter().chain(starts.step_by(if overlap { 1 } else { 2 }).map(pair))
}

/// A packet with some tokens hidden, and those tokens as its extras. Overlapping pairs are hidden three in a row, since
/// one alone can be read off its neighbours.
pub fn masked(payload: &[u8], overlap: bool, seed: Seed) -> Input {
    let (mut steps, run) = (tokens(payload, overlap).collect::<Vec<_>>(), if overlap { 3 } else { 1 });
    let mut runs: Vec<&mut [f32]> = steps[1..].chunks_mut(run).collect();
    let count = ((runs.len() as f64 * HIDDEN).round() as usize).max(1).min(runs.len());
    let (mut chosen, mut extras) = (sample(&mut seed.rng(), runs.len(), count).into_vec(), Vec::new());
    chosen.sort_unstable();
    for place in chosen {
        extras.extend(runs[place].iter_mut().map(|token| std::mem::replace(token, UNK as f32)));
    }
    Input { steps, extras }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_big_endian_and_a_packet_has_at_most_128_tokens() {
        let of = |bytes: &[u8], overlap| tokens(bytes, overlap).collect::<Vec<_>>();
        assert_eq!(of(&[1, 2, 3], false), [65_537.0, 258.0, 768.0]);
        assert_eq!(of(&[1, 2, 3], true), [65_537.0, 258.0, 515.0]);
        assert_eq!([of(&[1], true), of(&[], true)], [vec![65_537.0, 256.0], vec![65_537.0]]);
        assert_eq!([false, true].map(|overlap| of(&[7; 1000], overlap).len()), [128; 2]);
    }

    #[test]
    fn masking_hides_its_share_and_keeps_what_it_hid_in_order() {
        let bytes: Vec<u8> = (0..=255).collect();
        for (overlap, hidden) in [(false, 19..=19), (true, 16..=18)] {
            let Input { steps, extras } = masked(&bytes, overlap, Seed(3));
            let mut lost = extras.iter();
            let restored = steps.iter().map(|token| if *token == UNK as f32 { lost.next().unwrap() } else { token });
            assert!(restored.copied().eq(tokens(&bytes, overlap)) && hidden.contains(&extras.len()));
        }
        assert_eq!(masked(&[1, 2], false, Seed(0)).extras, [258.0]);
    }
}
