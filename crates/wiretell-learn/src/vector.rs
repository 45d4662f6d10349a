//! Distances between rows of bytes, with the best instructions that the processor has.

/// The bytes that [`byte_distances`] takes at a time.
pub(crate) const STRETCH: usize = 32;
pub(crate) type Stretch = [u8; STRETCH];

/// Work that needs the Manhattan distances from one row of bytes to four others.
pub(crate) trait WithByteDistances {
    fn run(self, distances: impl Fn(&[Stretch], [&[Stretch]; 4]) -> [u32; 4]);
}

/// Runs `work` with the fastest way to those distances. x86 has an instruction for them, which compilers use on only
/// four bytes at a time.
pub(crate) fn byte_distances(work: impl WithByteDistances) {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        return simd.vectorize(
            #[inline(always)]
            || {
                work.run(
                    #[inline(always)]
                    |own, others| {
                        let (avx2, others) = (simd.avx2, others.map(|other| &other[..own.len()]));
                        let mut sums = [simd.avx._mm256_setzero_si256(); 4];
                        for (index, &own) in own.iter().enumerate() {
                            for (sum, other) in sums.iter_mut().zip(others) {
                                *sum = avx2._mm256_add_epi32(
                                    *sum,
                                    avx2._mm256_sad_epu8(pulp::cast(own), pulp::cast(other[index])),
                                );
                            }
                        }
                        let pairs = avx2._mm256_hadd_epi32(
                            avx2._mm256_hadd_epi32(sums[0], sums[1]),
                            avx2._mm256_hadd_epi32(sums[2], sums[3]),
                        );
                        let halves: [[u32; 4]; 2] = pulp::cast(pairs);
                        [0, 1, 2, 3].map(|other| halves[0][other] + halves[1][other])
                    },
                )
            },
        );
    }
    work.run(plain_byte_distances);
}

fn plain_byte_distances(own: &[Stretch], others: [&[Stretch]; 4]) -> [u32; 4] {
    others
        .map(|other| own.as_flattened().iter().zip(other.as_flattened()).map(|(a, b)| u32::from(a.abs_diff(*b))).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_distances_are_the_same_on_every_processor() {
        struct Check;
        impl WithByteDistances for Check {
            fn run(self, distances: impl Fn(&[Stretch], [&[Stretch]; 4]) -> [u32; 4]) {
                let rows: [[Stretch; 3]; 5] = [7, 31, 101, 0, 255]
                    .map(|step| [0, 1, 2].map(|part| std::array::from_fn(|at| (step * (at + 32 * part)) as u8)));
                let others = [1, 2, 3, 4].map(|row| &rows[row][..]);
                assert_eq!(distances(&rows[0], others), plain_byte_distances(&rows[0], others));
            }
        }
        byte_distances(Check);
    }
}
