//! Each fused op against stock burn: its output, and its gradient at every input.

use burn_autodiff::Autodiff;
use burn_flex::{Flex, FlexDevice};
use burn_tensor::Tensor;
use rand::RngExt;
use wiretell_core::Seed;

use super::Fused;
use crate::ops::{Activation, Adam, Cell, Dropout, Finish, Gelu, NO_ROW, Ops, Recurrence, Sequences, tensor, values};
use crate::shape::{Lengths, Window};
use crate::stock::Stock;

type B = Autodiff<Flex>;

fn random<const D: usize>(shape: [usize; D], seed: u64) -> Tensor<B, D> {
    let mut rng = Seed(seed).rng();
    tensor((0..shape.iter().product()).map(|_| rng.random_range(-1.0..1.0)).collect(), shape, &FlexDevice)
}

fn assert_close(found: &[f32], expected: &[f32], what: &str) {
    let size = expected.iter().fold(1e-2f32, |size, value| size.max(value.abs()));
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-4 * size;
    let worst = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max) / size;
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_close), "{what}: off by {worst}");
}

/// The output, then the gradient of a random sum over it at each input.
fn outcome<const N: usize>(shapes: [[usize; 3]; N], op: &impl Fn([Tensor<B, 3>; N]) -> Tensor<B, 3>) -> Vec<Vec<f32>> {
    let inputs: [Tensor<B, 3>; N] = std::array::from_fn(|input| random(shapes[input], input as u64).require_grad());
    let output = op(inputs.clone());
    let gradients = (output.clone() * random(output.dims(), 99)).sum().backward();
    [values(output)].into_iter().chain(inputs.iter().filter_map(|input| input.grad(&gradients)).map(values)).collect()
}

/// Runs an expression with `$ops` as each set of ops, on random tensors of some shapes.
macro_rules! compare {
    ($what:expr, $shapes:expr, |$ops:ident, $inputs:pat_param| $body:expr) => {{
        let fused = outcome($shapes, &|$inputs| {
            type $ops = Fused;
            $body
        });
        let stock = outcome($shapes, &|$inputs| {
            type $ops = Stock;
            $body
        });
        assert!(fused.len() > 1 && fused.len() == stock.len());
        for (part, (fused, stock)) in fused.iter().zip(&stock).enumerate() {
            assert_close(fused, stock, &format!("{:?}, part {part}", $what));
        }
    }};
}

fn ragged(capacity: usize) -> Lengths {
    Lengths { each: [capacity, 1, capacity / 2, 2, capacity - 1].into(), capacity }
}

#[test]
fn convolutions_agree() {
    let windows = [
        Window::same(8),
        Window::same(7).strided(2),
        Window { before: 1, after: 1, ..Window::plain(6) },
        Window::same(5),
        Window::plain(4),
        Window::plain(3),
        Window::causal(3, 1).strided(2),
        Window::causal(3, 8),
        Window::causal(3, 2).strided(3),
        Window::causal(7, 3),
        Window::plain(1).strided(2),
        Window::same(11),
        Window::same(25),
    ];
    // The first two are convolved directly and the others by Winograd; the long ones take several blocks.
    for (steps, inputs, outputs) in [(23, 1, 1), (701, 3, 17), (37, 33, 35), (431, 32, 47)] {
        for window in windows {
            let shapes = [[5, steps, inputs], [window.width, inputs, outputs]];
            compare!((window, inputs), shapes, |O, [input, weight]| {
                O::unpack(O::convolve(O::pack(input, ragged(steps)), weight.flatten(0, 1), window))
            });
        }
    }
}

#[test]
fn a_convolution_wide_enough_to_share_out_its_planes_agrees() {
    compare!("wide", [[5, 150, 161], [3, 161, 191]], |O, [input, weight]| {
        O::unpack(O::convolve(O::pack(input, ragged(150)), weight.flatten(0, 1), Window::same(3)))
    });
}

#[test]
fn a_convolution_that_finishes_its_own_output_agrees() {
    fn answer<O: Ops<Flex>>(window: Window, runs: usize) -> Vec<f32> {
        let input = O::pack(random([5, 401, 33], 0).inner(), ragged(401));
        let residual = O::pack(random([5, 401, 35 * runs], 1).inner(), ragged(401)).rows;
        let (moments, affine) = (Some(random([2, 35], 2).inner().abs()), random([2, 35], 3).inner());
        let finish = Finish { moments, affine, residual: Some(residual), activation: Activation::Elu, dropout: None };
        let weight = random([window.width * 33, 35 * runs], 4).inner();
        values(O::unpack(O::convolve_and_finish(input, weight, window, finish).0))
    }
    for (window, runs) in [(Window::same(8), 2), (Window::causal(3, 4), 1), (Window::causal(2, 3), 1)] {
        assert_close(&answer::<Fused>(window, runs), &answer::<Stock>(window, runs), &format!("{window:?}"));
    }
}

#[test]
fn products_agree() {
    for [rows, inputs, outputs] in [[1, 1, 1], [7, 13, 5], [33, 257, 515], [1031, 129, 31]] {
        compare!(rows, [[1, rows, inputs], [1, inputs, outputs]], |O, [input, weight]| {
            O::linear(input.flatten(0, 1), weight.flatten(0, 1)).unsqueeze()
        });
    }
}

#[test]
fn products_with_a_bias_agree() {
    for [rows, inputs, outputs] in [[1, 1, 1], [7, 13, 5], [1031, 33, 131]] {
        compare!(rows, [[1, rows, inputs], [1, inputs, outputs], [1, 1, outputs]], |O, all| {
            let [input, weight, bias] = all.map(|tensor| tensor.flatten(0, 1));
            O::affine(input, weight, bias).unsqueeze()
        });
    }
}

#[test]
fn gathered_rows_agree() {
    for (table, channels, each) in [(1, 1, 1), (50, 37, 1), (9, 130, 3)] {
        let rows: Vec<u32> = (0..600).map(|at| if at % 11 == 5 { NO_ROW } else { at * at % table as u32 }).collect();
        compare!(table, [[1, table, channels]], |O, [table]| O::gather(table.flatten(0, 1), rows.clone(), each)
            .unsqueeze());
    }
}

#[test]
fn gelu_and_layer_normalisation_agree() {
    for [rows, channels] in [[1, 3], [700, 37], [9, 768]] {
        for kind in [Gelu::Exact, Gelu::Tanh] {
            compare!(kind, [[1, rows, channels]], |O, [input]| O::gelu(input.flatten(0, 1) * 6.0, kind).unsqueeze());
        }
        compare!(channels, [[1, rows, channels], [1, rows, channels], [1, 2, channels]], |O, all| {
            let [first, second, affine] = all.map(|tensor| tensor.flatten(0, 1));
            O::layer_norm([first + 3.0, second], affine, 1e-12).unsqueeze()
        });
    }
}

#[test]
fn attention_agrees_and_reads_no_other_sequence() {
    for (heads, width, steps) in [(1, 1, 4), (3, 5, 37), (4, 32, 128)] {
        for (asking, parts) in [(ragged(steps), 2), (Lengths::full(5, 1), 2), (Lengths::full(5, 3), 1)] {
            let shapes = [[1, asking.total(), heads * width], [1, ragged(steps).total(), parts * heads * width]];
            compare!((heads, asking.capacity), shapes, |O, [queries, memory]| {
                O::attend(queries.flatten(0, 1) * 3.0, memory.flatten(0, 1), heads, &asking, &ragged(steps)).unsqueeze()
            });
        }
    }
}

#[test]
fn the_loss_over_a_vocabulary_agrees() {
    for [rows, tokens, channels] in [[1, 2, 1], [5, 300, 7], [201, 4500, 9]] {
        let targets: Vec<u32> = (1..=rows).map(|row| (tokens - 1 - row * row * 31 % tokens) as u32).collect();
        compare!(tokens, [[1, rows, channels], [1, tokens, channels], [1, 1, tokens]], |O, all| {
            let [hidden, table, biases] = all.map(|tensor| tensor.flatten(0, 1));
            O::token_loss(hidden * 4.0, table, biases, targets.clone()).unsqueeze()
        });
    }
}

#[test]
fn normalisation_and_activations_agree() {
    let activations = [Activation::Identity, Activation::Relu, Activation::Elu, Activation::Tanh];
    for (activation, (steps, channels)) in
        activations.into_iter().flat_map(|a| [(9, 1), (401, 37), (7, 530)].map(|size| (a, size)))
    {
        for (of_batch, has_residual) in [(true, true), (true, false), (false, true), (false, false)] {
            let shapes = [[5, steps, channels], [1, 2, channels], [5, steps, channels]];
            compare!((activation, channels, of_batch), shapes, |O, [input, affine, residual]| {
                let moments = (!of_batch).then(|| random([2, channels], 7).abs());
                let residual = has_residual.then(|| O::pack(residual, ragged(steps)).rows);
                let finish = Finish { moments, affine: affine.flatten(0, 1), residual, activation, dropout: None };
                let (output, moments) = O::finish(O::pack(input + 3.0, ragged(steps)), finish);
                Tensor::cat(vec![O::unpack(output).flatten(0, 1), moments], 0).unsqueeze()
            });
        }
    }
}

#[test]
fn pools_agree() {
    for window in
        [Window::plain(8).strided(4), Window::same(3).strided(2), Window::plain(3).strided(3), Window::plain(1)]
    {
        for (steps, channels) in [(11, 1), (50, 37)] {
            compare!(window, [[5, steps, channels]], |O, [input]| {
                O::unpack(O::pool(O::pack(input, ragged(steps)), window, None))
            });
        }
    }
}

#[test]
fn recurrent_layers_agree() {
    for (cell, [steps, channels, count, units]) in [Cell::Lstm, Cell::Gru]
        .into_iter()
        .flat_map(|cell| [[1, 1, 1, 1], [7, 3, 37, 5], [4, 6, 131, 19]].map(|size| (cell, size)))
    {
        for (reverse, last_only) in [(false, false), (false, true), (true, false), (true, true)] {
            let (recurrence, shapes) = (
                Recurrence { cell, reverse, last_only },
                [[steps, channels, count], [1, channels + units + 1, 4 * units]],
            );
            compare!((recurrence, units), shapes, |O, [input, weight]| O::recur(
                input,
                weight.flatten(0, 1),
                recurrence
            ));
        }
    }
}

#[test]
fn dropout_drops_its_share_and_its_gradient_follows_the_same_choice() {
    let (dropout, shape) = (Some(Dropout { share: 0.3, seed: Seed(5).derive("test") }), [5, 301, 37]);
    let finished = |input: Sequences<B>, activation, dropout| {
        let (moments, affine) = (Some(random([2, 37], 1).abs() + 0.5), random([2, 37], 2));
        Fused::finish(input, Finish { moments, affine, residual: None, activation, dropout }).0
    };
    type Op<'a> = &'a dyn Fn(Sequences<B>, Option<Dropout>) -> Sequences<B>;
    let ops: [Op; 3] = [
        &|input, dropout| finished(input, Activation::Tanh, dropout),
        &|input, dropout| finished(input, Activation::Elu, dropout),
        &|input, dropout| Fused::pool(input, Window::plain(3).strided(2), dropout),
    ];
    for op in ops {
        let run = |input, dropout| Fused::unpack(op(Fused::pack(input, Lengths::full(5, 301)), dropout));
        let mask = run(random(shape, 0), dropout).not_equal_elem(0.0).float();
        assert!((values(mask.clone().mean())[0] - 0.7).abs() < 0.01);
        let found = outcome([shape], &|[input]| run(input, dropout));
        let expected = outcome([shape], &|[input]| run(input, None) * mask.clone() / 0.7);
        found.iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected, "dropout"));
    }
}

#[test]
fn the_optimiser_agrees() {
    type State = [Tensor<B, 2>; 3];
    let step = |descend: fn(State, Tensor<B, 2>, Adam) -> State| {
        let state = [random([131, 257], 0), random([131, 257], 1), random([131, 257], 2).abs()];
        descend(state, random([131, 257], 3), Adam { rate: 0.1, shrink: 0.9 }).map(values)
    };
    step(Fused::descend)
        .iter()
        .zip(step(Stock::descend))
        .for_each(|(fused, stock)| assert_close(fused, &stock, "adam"));
}
