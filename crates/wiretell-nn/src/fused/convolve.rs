//! Convolution over sequences that lie end to end.

use std::ops::Range;

use burn_flex::FlexTensor;
use rayon::prelude::*;

use super::buffer::{Buffer, LINE, parts};
use super::finish::Forward;
use super::glue::{Kernel, Passed, slice};
use super::matrix::{Matrix, TASK, Write, multiply, multiply_in_parallel};
use super::tiling::{Tile, Tiling};
use crate::shape::Lengths;

/// Numbers that a block's planes should hold, to stay in a core's own cache.
const CACHED: usize = 48 << 10;
/// Each group has its own copy of the weights' gradient.
const MAX_GROUPS: usize = 16;

/// Whole sequences that one thread works through. Groups depend on the batch alone, and so do the sums over them.
struct Group {
    input: Range<usize>,
    output: Range<usize>,
    /// Tiles that are multiplied together, with their rows counted from the group's first.
    blocks: Vec<Vec<Tile>>,
}

pub(super) struct Convolve {
    tiling: Tiling,
    groups: Vec<Group>,
    /// The most rows in a block.
    block_rows: usize,
    /// The weights of each of the scheme's products.
    transformed: Option<Buffer>,
    /// Where nothing is learnt: what follows, and its residual. It is applied to each block while that is in the cache.
    pub ending: Option<(Forward, Option<FlexTensor>)>,
}

fn rows_of(tiles: &[Tile]) -> usize {
    tiles.iter().map(|tile| tile.rows).sum()
}

/// Each tile with its first row in the planes.
fn placed(tiles: &[Tile]) -> impl Iterator<Item = (&Tile, usize)> {
    tiles.iter().scan(0, |row, tile| Some((tile, std::mem::replace(row, *row + tile.rows))))
}

/// The matrices of one block: one for each product.
struct Planes {
    values: Buffer,
    columns: usize,
    stride: usize,
}

impl Planes {
    fn plane(&self, plane: usize, rows: usize) -> Matrix<'_> {
        Matrix::spaced(&self.values[plane * self.stride..], [rows, self.columns], self.columns)
    }
}

impl Convolve {
    pub fn new(tiling: Tiling, input: &Lengths, output: &Lengths) -> Self {
        let (depth, outputs) = (tiling.depth(), tiling.outputs);
        // Wide layers need many rows for each pass over their weights, whatever the cache holds.
        let aim = (CACHED / (tiling.planes() * (depth + outputs))).max(depth.min(outputs) * 3 / 2).clamp(48, 384);
        let spans: Vec<(Range<usize>, Range<usize>)> = input.spans().into_iter().zip(output.spans()).collect();
        let rows = output.total() / tiling.scheme.as_ref().map_or(1, |scheme| scheme.outputs);
        let count = 1 << (rows / aim).clamp(2, MAX_GROUPS).ilog2();
        let share = |span: &Range<usize>| (span.start + span.end) * count / (2 * output.total());
        let group = |spans: &[(Range<usize>, Range<usize>)]| {
            let (first, last) = (&spans[0], &spans[spans.len() - 1]);
            let (input, output) = (first.0.start..last.0.end, first.1.start..last.1.end);
            let within = |span: &Range<usize>, all: &Range<usize>| span.start - all.start..span.end - all.start;
            let tiles = spans.iter().flat_map(|span| tiling.tiles(within(&span.0, &input), within(&span.1, &output)));
            let tiles: Vec<Tile> = tiles.collect();
            let blocks = ((rows_of(&tiles) + aim / 2) / aim).max(1);
            Group { input, output, blocks: tiles.chunks(tiles.len().div_ceil(blocks)).map(<[Tile]>::to_vec).collect() }
        };
        let groups: Vec<Group> = spans.chunk_by(|a, b| share(&a.1) == share(&b.1)).map(group).collect();
        let block_rows = groups.iter().flat_map(|group| &group.blocks).map(|block| rows_of(block)).max().unwrap_or(0);
        Self { tiling, groups, block_rows, transformed: None, ending: None }
    }

    fn planes(&self, columns: usize) -> Planes {
        // An odd number of cache lines apart, planes do not evict each other.
        let stride = ((self.block_rows * columns).div_ceil(LINE) | 1) * LINE;
        Planes { values: Buffer::new(self.tiling.planes() * stride), columns, stride }
    }

    fn weights<'a>(&'a self, weight: &'a [f32], plane: usize) -> Matrix<'a> {
        let (depth, outputs) = (self.tiling.depth(), self.tiling.outputs);
        Matrix::new(self.transformed.as_deref().unwrap_or(weight), outputs).rows(plane * depth..(plane + 1) * depth)
    }

    /// Fills each plane of `out`. Wide layers have few groups, so their planes are shared out too.
    fn for_each_plane(&self, out: &mut [f32], stride: usize, fill: impl Fn(usize, &mut [f32]) + Sync) {
        if self.block_rows * self.tiling.depth() * self.tiling.outputs >= TASK {
            out.par_chunks_mut(stride).enumerate().for_each(|(plane, out)| fill(plane, out));
        } else {
            out.chunks_mut(stride).enumerate().for_each(|(plane, out)| fill(plane, out));
        }
    }

    fn spread(&self, block: &[Tile], input: &[f32], Planes { values, columns, stride }: &mut Planes) {
        let values = &mut **values;
        placed(block).for_each(|(tile, row)| self.tiling.spread(tile, input, &mut values[row * *columns..], *stride));
    }

    fn forward_group(&self, group: &Group, [input, weight]: [&[f32]; 2], output: &mut [f32]) {
        let Tiling { inputs, outputs, .. } = self.tiling;
        let (mut read, mut made) = (self.planes(self.tiling.depth()), self.planes(outputs));
        let mut ended = 0;
        for (index, block) in group.blocks.iter().enumerate() {
            self.spread(block, &input[group.input.start * inputs..], &mut read);
            let (rows, values) = (rows_of(block), &mut *made.values);
            self.for_each_plane(values, made.stride, |plane, out| {
                multiply(out, outputs, Write::Replace, read.plane(plane, rows), self.weights(weight, plane));
            });
            placed(block)
                .for_each(|(tile, row)| self.tiling.gather(tile, output, &values[row * outputs..], made.stride));
            if let Some((ending, residual)) = &self.ending {
                let is_last = index + 1 == group.blocks.len();
                let done =
                    if is_last { output.len() } else { self.tiling.rows_done(&block[block.len() - 1]) * outputs };
                let first = group.output.start * outputs + ended;
                ending.apply(&mut output[ended..done], first, None, residual.as_ref().map(slice));
                ended = done;
            }
        }
    }

    fn backward_group(&self, group: &Group, passed: &Passed<2>, at_input: &mut [f32], at_weights: &mut [f32]) {
        let (Tiling { inputs, outputs, .. }, depth, [input, weight]) =
            (&self.tiling, self.tiling.depth(), passed.inputs);
        let (mut read, mut made) = (self.planes(depth), self.planes(*outputs));
        let gradient = &passed.gradient[group.output.start * outputs..];
        at_input.fill(0.0);
        for (index, block) in group.blocks.iter().enumerate() {
            self.spread(block, &input[group.input.start * inputs..], &mut read);
            let (rows, values) = (rows_of(block), &mut *made.values);
            placed(block).for_each(|(tile, row)| {
                self.tiling.ungather(tile, gradient, &mut values[row * outputs..], made.stride)
            });
            let write = if index == 0 { Write::Replace } else { Write::Add };
            self.for_each_plane(at_weights, depth * outputs, |plane, out| {
                multiply(out, *outputs, write, read.plane(plane, rows).transposed(), made.plane(plane, rows));
            });
            if passed.wanted[0] {
                let values = &mut *read.values;
                self.for_each_plane(values, read.stride, |plane, out| {
                    multiply(
                        out,
                        depth,
                        Write::Replace,
                        made.plane(plane, rows),
                        self.weights(weight, plane).transposed(),
                    );
                });
                placed(block)
                    .for_each(|(tile, row)| self.tiling.unspread(tile, at_input, &values[row * depth..], read.stride));
            }
        }
    }
}

impl Kernel<2> for Convolve {
    fn forward(&mut self, [input, weight]: [&[f32]; 2], _: bool) -> Buffer {
        let Tiling { inputs, outputs, window, .. } = self.tiling;
        self.transformed = self.tiling.scheme.as_ref().map(|scheme| {
            let mut transformed = Buffer::new(scheme.products * inputs * outputs);
            let filter = Matrix::new(&scheme.filter, window.width);
            multiply_in_parallel(&mut transformed, Write::Replace, filter, Matrix::new(weight, inputs * outputs));
            transformed
        });
        let sizes = self.groups.iter().map(|group| group.output.len() * outputs);
        let mut output = Buffer::new(sizes.clone().sum());
        let work = self.groups.par_iter().zip(parts(&mut output, sizes));
        work.with_max_len(1).for_each(|(group, output)| self.forward_group(group, [input, weight], output));
        output
    }

    fn backward(&self, passed: Passed<2>) -> [Option<Buffer>; 2] {
        let channels = if passed.wanted[0] { self.tiling.inputs } else { 0 };
        let sizes = self.groups.iter().map(|group| group.input.len() * channels);
        let (mut at_input, plane) = (Buffer::new(sizes.clone().sum()), self.tiling.depth() * self.tiling.outputs);
        let size = self.tiling.planes() * plane;
        let mut by_group = Buffer::new(self.groups.len() * size);
        let work = self.groups.par_iter().zip(parts(&mut at_input, sizes)).zip(by_group.par_chunks_mut(size));
        work.with_max_len(1)
            .for_each(|((group, at_input), at_weights)| self.backward_group(group, &passed, at_input, at_weights));
        // One product adds the groups up and undoes the filter's transform.
        let filter = self.tiling.scheme.as_ref().map_or(&[1.0][..], |scheme| &scheme.filter).repeat(self.groups.len());
        let mut at_weight = Buffer::new(passed.inputs[1].len());
        let filter = Matrix::new(&filter, at_weight.len() / plane).transposed();
        multiply_in_parallel(&mut at_weight, Write::Replace, filter, Matrix::new(&by_group, plane));
        [passed.wanted[0].then_some(at_input), Some(at_weight)]
    }
}
