//! Payload behind a defense, which itself only counts bytes.

use rand::Rng as _;

use crate::{Conversation, KEPT_BYTES, KEPT_PACKETS, Output, Packet, Payload, Protocol, Rng, Trace};

/// Follows a flow's first bytes through a defense. Real bytes keep their order, and whatever is added is random.
pub(crate) struct Repacker<'a> {
    packets: &'a [Packet],
    own: &'a [Payload],
    /// For each direction, the oldest packet that is still waiting and how much of it has left.
    waiting: [(usize, u64); 2],
    rng: Rng,
    pub sent: Vec<Payload>,
}

impl<'a> Repacker<'a> {
    pub fn new(trace: &'a Trace, flow: &'a Conversation, rng: Rng) -> Self {
        Self { packets: &trace.packets, own: &flow.payloads, waiting: [(0, 0); 2], rng, sent: Vec::new() }
    }

    pub fn take(&mut self, output: Output) {
        match output {
            _ if self.sent.len() == KEPT_PACKETS => {}
            Output::Dropped { direction, bytes } => drop(self.dequeue(direction.index(), bytes)),
            Output::Sent { packet, real } => {
                let mut payload = self.dequeue(packet.direction.index(), real.into());
                let headers = if packet.protocol == Protocol::Tcp { 40 } else { 28 };
                let (start, added) = (payload.bytes.len(), packet.size.saturating_sub(real.max(headers)) as usize);
                // What follows bytes that were not kept has no known place.
                if start == payload.length as usize && added > 0 && start < KEPT_BYTES {
                    payload.bytes.resize(KEPT_BYTES.min(start + added), 0);
                    self.rng.fill_bytes(&mut payload.bytes[start..]);
                    payload.ciphertext.push(start..payload.bytes.len());
                }
                self.sent.extend((!payload.bytes.is_empty()).then_some(payload));
            }
        }
    }

    /// The payload among the oldest waiting bytes of one direction, which count headers too.
    fn dequeue(&mut self, side: usize, mut wanted: u64) -> Payload {
        let (mut taken, (place, gone)) = (Payload::default(), &mut self.waiting[side]);
        while let Some(packet) = self.packets.get(*place).filter(|_| wanted > 0) {
            let size = if packet.direction.index() == side { u64::from(packet.size) } else { 0 };
            let (from, to) = (*gone, size.min(*gone + wanted));
            if let Ok(found) = self.own.binary_search_by_key(place, |payload| payload.packet) {
                let own = &self.own[found];
                let [from, to] =
                    [from, to].map(|at| at.saturating_sub(size.saturating_sub(own.length.into())) as usize);
                let (start, kept) = (taken.bytes.len(), from..to.min(own.bytes.len()));
                if start == taken.length as usize && !kept.is_empty() {
                    taken.bytes.extend(&own.bytes[kept.clone()]);
                    let within = own.ciphertext.iter().map(|part| part.start.max(from)..part.end.min(kept.end));
                    let moved = within.filter(|part| !part.is_empty());
                    taken.ciphertext.extend(moved.map(|part| part.start - from + start..part.end - from + start));
                }
                taken.length += (to - from) as u32;
            }
            wanted -= to - from;
            (*place, *gone) = if to == size { (*place + 1, 0) } else { (*place, to) };
        }
        taken
    }
}

#[cfg(test)]
#[allow(clippy::single_range_in_vec_init, reason = "the lists hold ranges")]
mod tests {
    use super::*;
    use crate::view::tests::flow;
    use crate::{Direction, Seed};

    #[test]
    fn real_bytes_follow_a_defense_and_what_it_adds_is_random() {
        let (trace, flow) = flow();
        let mut repacker = Repacker::new(&trace, &flow, Seed(0).rng());
        let (out, back) = (Direction::Out, Direction::In);
        // A dummy; two headers and six bytes; the last two, padded; and the cut packet, padded.
        for (direction, size, real) in [(back, 50, 0), (out, 86, 86), (out, 100, 2), (back, 100, 44)] {
            repacker.take(Output::Sent { packet: Packet::new(0.0, direction, size), real });
        }
        let found: Vec<_> = repacker.sent.iter().map(|sent| (sent.bytes.len(), sent.ciphertext.clone())).collect();
        assert_eq!(found, [(10, vec![0..10]), (6, vec![4..6]), (62, vec![0..2, 2..62]), (3, vec![2..3])]);
        assert_eq!((&repacker.sent[1].bytes[..], &repacker.sent[2].bytes[..2]), (&b"abcdEF"[..], &b"GH"[..]));
        assert!(repacker.sent[2].bytes[2..].iter().collect::<std::collections::HashSet<_>>().len() > 40);
    }
}
