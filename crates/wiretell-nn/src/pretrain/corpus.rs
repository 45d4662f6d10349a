//! Unlabelled packets, a shard at a time. A packet's hash decides its shard and its place there, so neither threads nor
//! the order of files change a result, and copies count once.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use wiretell_core::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use crate::tokens::covered;

/// One distinct packet in so many is held out.
const HOLD_OUT_EVERY: u64 = 20;
/// The most that are scored.
const SCORED_PACKETS: usize = 1000;

/// Hands on the payload of every packet, from any thread and in any order. It may be called more than once.
pub type Scan<'a> = dyn Fn(&(dyn Fn(&[u8]) + Sync)) -> Result<()> + Sync + 'a;

#[derive(Default)]
struct Pass {
    kept: BTreeMap<u64, Vec<u8>>,
    held_out: BTreeMap<u64, Vec<u8>>,
    is_full: bool,
    count: usize,
    checksum: u64,
}

pub(super) struct Corpus<'a> {
    scan: &'a Scan<'a>,
    overlap: bool,
    shards: usize,
    /// The number of the shard that is in memory.
    loaded: Option<usize>,
    packets: Vec<Vec<u8>>,
    pub held_out: Vec<Vec<u8>>,
    /// The packets to learn from: the distinct ones, or all of them where there are several shards.
    pub count: usize,
    /// Stands for all the packets.
    pub checksum: u64,
}

fn pass(scan: &Scan, overlap: bool, most: usize, is_wanted: impl Fn(u64) -> bool + Sync) -> Result<Pass> {
    let pass = Mutex::new(Pass::default());
    scan(&|payload| {
        let bytes = covered(payload, overlap);
        let (hash, mut pass) = (xxh3_64(bytes), pass.lock().unwrap_or_else(PoisonError::into_inner));
        (pass.count, pass.checksum) = (pass.count + 1, pass.checksum.wrapping_add(hash));
        let is_held_out = hash.is_multiple_of(HOLD_OUT_EVERY);
        if bytes.is_empty() || !(is_held_out || is_wanted(hash / HOLD_OUT_EVERY)) {
            return;
        }
        let (packets, most) = if is_held_out { (&mut pass.held_out, SCORED_PACKETS) } else { (&mut pass.kept, most) };
        packets.entry(hash).or_insert_with(|| bytes.to_vec());
        let overflows = packets.len() > most && packets.pop_last().is_some();
        pass.is_full |= overflows && !is_held_out;
    })?;
    Ok(pass.into_inner().unwrap_or_else(PoisonError::into_inner))
}

impl<'a> Corpus<'a> {
    /// Reads the packets once. If no more than `shard_size` differ, they are never read again.
    pub fn new(scan: &'a Scan<'a>, overlap: bool, shard_size: usize) -> Result<Self> {
        let Pass { kept, held_out, is_full, count, checksum } = pass(scan, overlap, shard_size, |_| true)?;
        let (shards, count, loaded) =
            if is_full { (count.div_ceil(shard_size), count, None) } else { (1, kept.len(), Some(0)) };
        let (packets, held_out) = (kept.into_values().collect(), held_out.into_values().collect());
        Ok(Self { scan, overlap, shards, loaded, packets, held_out, count, checksum })
    }

    /// About how many packets a shard has.
    pub fn shard_size(&self) -> usize {
        self.count.div_ceil(self.shards)
    }

    /// A fair sample of the packets, as long as no shard has been asked for.
    pub fn sample(&self) -> &[Vec<u8>] {
        &self.packets
    }

    /// The shard whose turn it is.
    pub fn shard(&mut self, turn: usize) -> Result<&[Vec<u8>]> {
        let (shards, number) = (self.shards as u64, turn % self.shards);
        if self.loaded.replace(number) != Some(number) {
            self.packets = Vec::new();
            let again = pass(self.scan, self.overlap, usize::MAX, |hash| hash % shards == number as u64)?;
            if again.checksum != self.checksum {
                return Err(Error::Input("the captures are too many to hold, and changed between two readings; standard input can be read only once".into()));
            }
            self.packets = again.kept.into_values().collect();
        }
        Ok(&self.packets)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_hold_each_distinct_packet_once_and_none_that_is_held_out() {
        let scan = |visit: &(dyn Fn(&[u8]) + Sync)| {
            (0..1000u16).for_each(|number| visit(&(number % 500).to_be_bytes()));
            Ok(())
        };
        let (whole, mut parted) = (Corpus::new(&scan, false, 500).unwrap(), Corpus::new(&scan, false, 100).unwrap());
        assert!(whole.shards == 1 && whole.count + whole.held_out.len() == 500 && parted.shards == 10);
        assert!((10..50).contains(&whole.held_out.len()) && whole.held_out == parted.held_out);
        let mut all: Vec<Vec<u8>> =
            (0..10).flat_map(|turn| parted.shard(turn).unwrap().to_vec()).chain(whole.held_out).collect();
        all.sort();
        assert!(all.into_iter().eq((0..500u16).map(|number| number.to_be_bytes().to_vec())));
    }
}
