//! Turns a convolution into matrix products, a tile of steps at a time, and turns their results back.

use std::ops::Range;

use super::matrix::Write;
use super::mix::Rows;
use super::winograd::Scheme;
use crate::shape::Window;

/// With fewer channels, Winograd's transforms cost more than they save.
const WINOGRAD_CHANNELS: usize = 32;
/// Below this many steps in a phase, long tiles would lie half empty.
const SHORT_STEPS: usize = 36;
/// The steps in a tile of a direct convolution.
const DIRECT_STEPS: usize = 64;

/// Some output steps of one sequence.
#[derive(Clone)]
pub(super) struct Tile {
    /// The sequence's rows in the input.
    input: Range<usize>,
    /// The first step, counted in the sequence.
    step: usize,
    /// The row of that step in the output.
    output: usize,
    steps: usize,
    /// The rows that it takes up in each plane.
    pub rows: usize,
}

/// Each product of a scheme has a plane of rows; they start `stride` apart. A direct convolution has one plane, in
/// which a row holds all that one step sees.
pub(super) struct Tiling {
    pub window: Window,
    pub scheme: Option<Scheme>,
    pub inputs: usize,
    pub outputs: usize,
}

impl Tiling {
    pub fn new(window: Window, capacity: usize, inputs: usize, outputs: usize) -> Self {
        let suits = window.stride == 1 && inputs.min(outputs) >= WINOGRAD_CHANNELS;
        Self {
            window,
            scheme: Scheme::new(window.width, capacity / window.dilation < SHORT_STEPS).filter(|_| suits),
            inputs,
            outputs,
        }
    }

    pub fn planes(&self) -> usize {
        self.scheme.as_ref().map_or(1, |scheme| scheme.products)
    }

    /// The numbers in a row of an input plane.
    pub fn depth(&self) -> usize {
        self.inputs * if self.scheme.is_some() { 1 } else { self.window.width }
    }

    /// The tiles of one sequence. A dilated convolution is a plain one on each of its interleaved phases.
    pub fn tiles(&self, input: Range<usize>, output: Range<usize>) -> impl Iterator<Item = Tile> + use<> {
        let (size, spacing, is_direct) = match &self.scheme {
            Some(scheme) => (scheme.outputs, self.window.dilation, false),
            None => (DIRECT_STEPS, 1, true),
        };
        let length = output.len();
        (0..spacing).flat_map(move |phase| (phase..length).step_by(size * spacing)).map(move |step| {
            let steps = (length - step).div_ceil(spacing).min(size);
            Tile {
                input: input.clone(),
                step,
                output: output.start + step,
                steps,
                rows: if is_direct { steps } else { 1 },
            }
        })
    }

    /// Which of `taps` taps at a step are not padding, and where in the input the first of those is.
    #[inline]
    fn taps(&self, tile: &Tile, step: usize, taps: usize) -> (Range<usize>, usize) {
        let (within, first) = self.window.taps_within(tile.step + step, taps, tile.input.len());
        (within, (tile.input.start + first) * self.inputs)
    }

    /// The stretches that a direct convolution copies: (place in the plane, place in the input, count).
    #[inline]
    fn copies(&self, tile: &Tile, mut copy: impl FnMut(usize, usize, usize)) {
        let (Window { width, dilation, .. }, channels) = (self.window, self.inputs);
        for step in 0..tile.steps {
            let (within, first) = self.taps(tile, step, width);
            let row = (step * width + within.start) * channels;
            if dilation == 1 {
                copy(row, first, within.len() * channels);
            } else {
                (0..within.len())
                    .for_each(|tap| copy(row + tap * channels, first + tap * dilation * channels, channels));
            }
        }
    }

    pub fn spread(&self, tile: &Tile, input: &[f32], planes: &mut [f32], stride: usize) {
        let Some(scheme) = &self.scheme else {
            let mut filled = 0;
            self.copies(tile, |to, from, count| {
                if filled < to {
                    planes[filled..to].fill(0.0);
                }
                planes[to..to + count].copy_from_slice(&input[from..from + count]);
                filled = to + count;
            });
            return planes[filled..tile.rows * self.depth()].fill(0.0);
        };
        let (which, first) = self.taps(tile, 0, scheme.inputs);
        let steps = Rows { which, values: &input[first..], stride: self.window.dilation * self.inputs };
        scheme.spread[0].mix(steps, self.in_planes(planes, stride), self.inputs, Write::Replace);
    }

    /// The transpose of `spread`. It adds to `input`, since tiles overlap there.
    pub fn unspread(&self, tile: &Tile, input: &mut [f32], planes: &[f32], stride: usize) {
        let Some(scheme) = &self.scheme else {
            return self.copies(tile, |from, to, count| {
                input[to..to + count].iter_mut().zip(&planes[from..]).for_each(|(sum, value)| *sum += value);
            });
        };
        let (which, first) = self.taps(tile, 0, scheme.inputs);
        let steps = Rows { which, values: &mut input[first..], stride: self.window.dilation * self.inputs };
        scheme.spread[1].mix(self.in_planes(planes, stride), steps, self.inputs, Write::Add);
    }

    pub fn gather(&self, tile: &Tile, output: &mut [f32], planes: &[f32], stride: usize) {
        let (output, count) = (&mut output[tile.output * self.outputs..], tile.steps * self.outputs);
        let Some(scheme) = &self.scheme else { return output[..count].copy_from_slice(&planes[..count]) };
        scheme.gather[0].mix(
            self.in_planes(planes, stride),
            self.in_output(tile, output),
            self.outputs,
            Write::Replace,
        );
    }

    /// The transpose of `gather`.
    pub fn ungather(&self, tile: &Tile, output: &[f32], planes: &mut [f32], stride: usize) {
        let (output, count) = (&output[tile.output * self.outputs..], tile.steps * self.outputs);
        let Some(scheme) = &self.scheme else { return planes[..count].copy_from_slice(&output[..count]) };
        scheme.gather[1].mix(
            self.in_output(tile, output),
            self.in_planes(planes, stride),
            self.outputs,
            Write::Replace,
        );
    }

    fn in_planes<V>(&self, values: V, stride: usize) -> Rows<V> {
        Rows { which: 0..self.planes(), values, stride }
    }

    fn in_output<V>(&self, tile: &Tile, values: V) -> Rows<V> {
        Rows { which: 0..tile.steps, values, stride: self.window.dilation * self.outputs }
    }

    /// The rows of the output that are whole once this tile and those before it have been gathered.
    pub fn rows_done(&self, tile: &Tile) -> usize {
        let is_interleaved = self.scheme.is_some() && self.window.dilation > 1;
        if is_interleaved { tile.output - tile.step } else { tile.output + tile.steps }
    }
}
