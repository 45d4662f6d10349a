//! PERT's neural baselines: the convolutional networks of Wang et al. (2017), and their HAST-IDS (2018).

use burn_tensor::Tensor;
use burn_tensor::backend::Backend;

use super::packets::{Packets, read_in_turn};
use super::{Batch, joined};
use crate::Input;
use crate::layers::Layers;
use crate::ops::Activation::{self, Identity, Relu, Tanh};
use crate::ops::{NO_ROW, Ops, Sequences};
use crate::shape::{Lengths, Window};

/// The side of the square that `cnn2d` reads.
pub const SQUARE: usize = 28;
/// The bytes of each packet that `hast2` reads.
pub const HAST_BYTES: usize = 100;

const THIRDS: Window = Window { after: 2, ..Window::plain(3).strided(3) };
const HALVES: Window = Window::plain(2).strided(2);

fn head<B: Backend, O: Ops<B>>(layers: &mut Layers<B, O>, rows: Sequences<B>, classes: usize) -> Sequences<B> {
    let hidden = layers.dense("dense", rows, 1024, Relu.dropping(0.5));
    layers.dense("output", hidden, classes, Identity)
}

/// What follows the first convolution of `cnn1d` and `hast1`.
fn rest<B: Backend, O: Ops<B>>(
    layers: &mut Layers<B, O>,
    first: Sequences<B>,
    width: usize,
    classes: usize,
) -> Sequences<B> {
    let second = layers.convolve("layer1", O::pool(first, THIRDS, None), 64, Window::same(width), Relu.into());
    let rows = layers.flatten(O::pool(second, THIRDS, None));
    head(layers, rows, classes)
}

pub(super) fn cnn1d<B: Backend, O: Ops<B>>(layers: &mut Layers<B, O>, batch: Batch<B>, classes: usize) -> Sequences<B> {
    let first = layers.convolve("layer0", O::pack(batch.steps, batch.lengths), 32, Window::same(25), Relu.into());
    rest(layers, first, 25, classes)
}

/// Each line of a square is a sequence, whose channels hold the lines above and below too. Lines are computed four at a
/// time, as far as the bytes reach.
pub(super) fn cnn2d<B: Backend, O: Ops<B>>(layers: &mut Layers<B, O>, batch: Batch<B>, classes: usize) -> Sequences<B> {
    let mut heights: Vec<usize> = batch.lengths.each.iter().map(|length| length.div_ceil(4 * SQUARE) * 4).collect();
    let mut firsts: Vec<usize> = (0..heights.len()).map(|image| image * SQUARE).collect();
    let (mut pixels, mut side) = (batch.steps.flatten::<2>(0, 1), SQUARE);
    // For each pixel of `count(height)` lines of each image, the pixels in the lines that `near` gives.
    let columns = |side: usize,
                   firsts: &[usize],
                   heights: &[usize],
                   count: &dyn Fn(usize) -> usize,
                   near: &dyn Fn(isize) -> std::ops::Range<isize>| {
        let mut rows = Vec::new();
        for (&first, &height) in firsts.iter().zip(heights) {
            for (line, x) in (0..count(height) as isize).flat_map(|line| (0..side).map(move |x| (line, x))) {
                let row = |line: isize| ((first + line as usize) * side + x) as u32;
                rows.extend(
                    near(line).map(|line| if (0..height as isize).contains(&line) { row(line) } else { NO_ROW }),
                );
            }
        }
        rows
    };
    let end_to_end =
        |heights: &[usize]| heights.iter().scan(0, |end, height| Some(std::mem::replace(end, *end + height))).collect();
    for (name, channels) in [("layer0", 32), ("layer1", 64)] {
        let (lines, inputs) = (heights.iter().sum(), 5 * pixels.dims()[1]);
        let stacked =
            O::gather(pixels, columns(side, &firsts, &heights, &|height| height, &|line| line - 2..line + 3), 1);
        let stacked = Sequences { rows: stacked.reshape([lines * side, inputs]), lengths: Lengths::full(lines, side) };
        let narrowed =
            O::pool(layers.convolve(name, stacked, channels, Window::same(5), Relu.into()), HALVES, None).rows;
        (side, firsts) = (side / 2, end_to_end(&heights));
        let pairs = O::gather(
            narrowed,
            columns(side, &firsts, &heights, &|height| height / 2, &|line| 2 * line..2 * line + 2),
            1,
        );
        pixels = O::pool(Sequences { rows: pairs, lengths: Lengths::full(lines / 2, 2 * side) }, HALVES, None).rows;
        heights.iter_mut().for_each(|height| *height /= 2);
        firsts = end_to_end(&heights);
    }
    let whole = O::gather(pixels, columns(side, &firsts, &heights, &|_| side, &|line| line..line + 1), 1);
    head(layers, Sequences::of_rows(whole.reshape([heights.len(), side * side * 64])), classes)
}

/// A convolution over one-hot bytes, which is a sum of one row of the weights for each tap.
fn convolve_bytes<B: Backend, O: Ops<B>>(
    layers: &mut Layers<B, O>,
    name: &str,
    (sequences, capacity): (&[&[u32]], usize),
    (outputs, window): (usize, Window),
    activation: Activation,
) -> Sequences<B> {
    let lengths =
        window.output(&Lengths { each: sequences.iter().map(|bytes| bytes.len().max(1)).collect(), capacity });
    let mut rows = vec![NO_ROW; sequences.len() * lengths.capacity * window.width];
    for (bytes, rows) in sequences.iter().zip(rows.chunks_mut(lengths.capacity * window.width)) {
        for (step, rows) in rows.chunks_mut(window.width).take(bytes.len()).enumerate() {
            let (taps, first) = window.taps_within(step, window.width, bytes.len());
            taps.zip(&bytes[first..]).for_each(|(tap, byte)| rows[tap] = 256 * tap as u32 + byte);
        }
    }
    let weight = layers.sparse_weight(name, [256 * window.width, outputs], window.width);
    let sums: Tensor<B, 3> =
        O::gather(weight, rows, window.width).reshape([sequences.len(), lengths.capacity, outputs]);
    layers.biased(name, O::pack(sums, lengths), activation)
}

pub(super) fn hast1<B: Backend, O: Ops<B>>(
    layers: &mut Layers<B, O>,
    (inputs, steps): (&[Input], usize),
    classes: usize,
) -> Sequences<B> {
    let bytes: Vec<Vec<u32>> =
        inputs.iter().map(|input| input.steps.iter().map(|&byte| byte as u32).collect()).collect();
    let bytes: Vec<&[u32]> = bytes.iter().map(Vec::as_slice).collect();
    let first = convolve_bytes(layers, "layer0", (&bytes, steps), (32, Window::same(5)), Relu);
    rest(layers, first, 5, classes)
}

pub(super) fn hast2<B: Backend, O: Ops<B>>(
    layers: &mut Layers<B, O>,
    (inputs, slots): (&[Input], usize),
    classes: usize,
) -> Sequences<B> {
    let packets = Packets::of(inputs, slots);
    let bytes: Vec<&[u32]> =
        packets.lengths.spans().into_iter().map(|span| &packets.tokens[span.start + 1..span.end]).collect();
    let branches = [("narrow", 5, [128, 256]), ("wide", 7, [192, 320])].map(|(name, width, [first, second])| {
        let signal =
            convolve_bytes(layers, &format!("{name}0"), (&bytes, HAST_BYTES), (first, Window::plain(width)), Tanh);
        let signal =
            layers.convolve(&format!("{name}1"), O::pool(signal, HALVES, None), second, Window::plain(5), Tanh.into());
        // A pool of two and then the greatest of all, in one.
        let steps = signal.lengths.capacity;
        let greatest = O::pool(signal, Window::plain(steps / 2 * 2).strided(steps), None);
        layers.dense(&format!("{name}2"), greatest, 128, Relu).rows
    });
    let read = read_in_turn(layers, packets.by_input::<B, O>(joined(branches).rows), 92);
    layers.dense("output", Sequences::of_rows(read), classes, Identity)
}
