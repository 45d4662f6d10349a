//! What dummies look like. One of a size that real traffic lacks would be filtered out at a glance.

use rand::seq::IndexedRandom;
use wiretell_core::{CELL_BYTES, Direction, Output, Packet, Result, Rng, Seconds, Seed, Train};

/// Training samples, and packets of each, that dummies are modelled on.
const MODEL_SAMPLES: usize = 2000;
const MODEL_PACKETS: usize = 64;

/// Real packets of each direction. Without any, a dummy is a Tor cell.
#[derive(Clone, Default)]
pub(crate) struct Dummies([Vec<Packet>; 2]);

impl Dummies {
    /// `None` where the traffic is all cells.
    pub fn fit(train: &Train) -> Result<Option<Self>> {
        let some_packets = |packets: &[Packet]| -> Vec<Packet> {
            let count = packets.len().min(MODEL_PACKETS);
            (0..count).map(|index| packets[index * packets.len() / count]).collect()
        };
        let packets =
            train.thinned(MODEL_SAMPLES, Seed(0)).samples().map(|sample| some_packets(sample.packets))?.concat();
        let of = |direction| packets.iter().filter(|packet| packet.direction == direction).copied().collect();
        Ok(packets.iter().any(|packet| packet.size != CELL_BYTES).then(|| Self(Direction::BOTH.map(of))))
    }

    #[inline]
    pub fn send(&self, time: Seconds, direction: Direction, rng: &mut Rng) -> Output {
        let model = self.0[direction.index()].choose(rng).copied().unwrap_or(Packet::new(0.0, direction, CELL_BYTES));
        Output::Sent { packet: Packet { time, ..model }, real: 0 }
    }
}
