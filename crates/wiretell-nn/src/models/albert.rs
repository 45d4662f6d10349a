//! ALBERT (Lan et al., 2020): a narrow table of tokens, and one transformer layer that is applied again and again.

use burn_tensor::Tensor;
use burn_tensor::backend::Backend;
use serde::{Deserialize, Serialize};

use super::packets::Packets;
use crate::Input;
use crate::layers::Layers;
use crate::ops::Activation::Tanh;
use crate::ops::{Gelu, Ops, Sequences, tensor};
use crate::shape::Lengths;
use crate::tokens::{PACKET_TOKENS, UNK, VOCABULARY};

/// Starts the names of the encoder's weights. Any others belong to what is built on it.
pub(crate) const ENCODER: &str = "encoder.";

/// The bias of each token, in the head that pre-trains it.
pub(crate) const TOKEN_BIASES: &str = "masked.output.bias";

/// The sizes of an encoder.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Albert {
    /// The numbers for each token in the table.
    pub embedding: usize,
    /// The numbers for each token in the layers.
    pub hidden: usize,
    /// How often the layer is applied.
    pub layers: usize,
    /// The heads of its attention.
    pub heads: usize,
    /// The width of its feed-forward part.
    pub feed_forward: usize,
    /// That part's activation.
    pub gelu: Gelu,
    /// Added to a variance before dividing by its root.
    pub epsilon: f32,
}

impl Albert {
    /// The sizes that have a name. The paper gives no width for its table; 128 is its library's default.
    pub const SIZES: [(&str, Self); 3] = [
        ("small", Self::new([64, 128, 2, 4, 256])),
        ("medium", Self::new([64, 256, 4, 4, 1024])),
        ("paper", Self::new([128, 768, 12, 12, 3072])),
    ];

    const fn new([embedding, hidden, layers, heads, feed_forward]: [usize; 5]) -> Self {
        Self { embedding, hidden, layers, heads, feed_forward, gelu: Gelu::Tanh, epsilon: 1e-12 }
    }

    /// Whether its sizes agree, and are at most those of the largest published ALBERT or twice that.
    pub(crate) fn is_sound(self) -> bool {
        let limits = [(self.embedding, 256), (self.hidden, 4096), (self.layers, 48), (self.feed_forward, 16_384)];
        limits.iter().all(|&(size, most)| (1..=most).contains(&size))
            && self.heads > 0
            && self.hidden.is_multiple_of(self.heads)
            && self.epsilon > 0.0
    }

    /// A learning rate that suits it. Wider and deeper encoders diverge sooner.
    pub fn usual_rate(self) -> f64 {
        let small = Self::SIZES[0].1;
        5e-4 * (small.hidden as f64 / self.hidden as f64 * (small.layers as f64 / self.layers as f64).sqrt()).min(1.0)
    }

    /// Roughly how many numbers a training step holds for each token.
    pub(crate) fn numbers_per_token(self) -> usize {
        self.layers * (2 * self.feed_forward + 8 * self.hidden + self.heads * PACKET_TOKENS)
    }

    fn words<B: Backend, O: Ops<B>>(self, layers: &mut Layers<B, O>) -> Tensor<B, 2> {
        layers.table("encoder.words", [VOCABULARY, self.embedding])
    }

    /// Attention without a key and a value for every token. Each head's query is taken back through the keys' weights and
    /// attends to the tokens themselves, and only what it finds goes through the values' weights. A key's bias moves all
    /// of a query's scores alike, so it drops out.
    fn attend_for_few<B: Backend, O: Ops<B>>(
        self,
        queries: Tensor<B, 2>,
        tokens: Tensor<B, 2>,
        [weight, bias]: [Tensor<B, 2>; 2],
        [asking, lengths]: [&Lengths; 2],
    ) -> Tensor<B, 2> {
        let (Self { heads, hidden, .. }, count) = (self, asking.total());
        let own = (0..heads * hidden).map(|at| f32::from(at / hidden == at % hidden / (hidden / heads)));
        let own: Tensor<B, 2> =
            tensor(own.collect::<Vec<_>>().repeat(count), [count * heads, hidden], &queries.device());
        let by_head = O::gather(queries, (0..count * heads).map(|row| (row / heads) as u32).collect(), 1) * own.clone();
        // One head of the whole width would scale its scores down by more.
        let back = O::linear(by_head, weight.clone().narrow(1, 0, hidden).transpose()) * (heads as f32).sqrt();
        let found = O::attend(back, tokens, 1, &asking.map(|length| length * heads), lengths);
        let values = O::affine(found, weight.narrow(1, hidden, hidden), bias.narrow(1, hidden, hidden)) * own;
        O::gather(values, (0..(count * heads) as u32).collect(), heads)
    }

    /// A row for each token that `is_wanted`. The last layer computes those alone, and reads the others.
    pub(super) fn encode<B: Backend, O: Ops<B>>(
        self,
        layers: &mut Layers<B, O>,
        packets: &Packets,
        is_wanted: impl Fn(u32) -> bool,
    ) -> Tensor<B, 2> {
        let (lengths, tokens) = (&packets.lengths, &packets.tokens);
        let wanted_in = |span: std::ops::Range<usize>| tokens[span].iter().filter(|&&token| is_wanted(token)).count();
        let each: Vec<usize> = lengths.spans().into_iter().map(wanted_in).collect();
        let wanted = Lengths { capacity: each.iter().copied().max().unwrap_or(1), each: each.into() };
        let places = layers.table("encoder.places", [PACKET_TOKENS, self.embedding]);
        let (words, places) =
            (O::gather(self.words(layers), tokens.clone(), 1), O::gather(places, packets.places.clone(), 1));
        let embedded = layers.layer_norm("encoder.embedded", words, places, self.epsilon);
        let widen = layers.affine_parts("encoder.widen", [self.embedding, self.hidden]);
        let mut signal = O::affine(embedded.clone(), widen[0].clone(), widen[1].clone());
        for layer in 1..=self.layers {
            // Two products in a row are one, and the first layer's is cheaper from the narrow table.
            let project = |[weight, bias]: [Tensor<B, 2>; 2], rows: &Tensor<B, 2>| match layer == 1
                && rows.dims()[0] == tokens.len()
            {
                true => O::affine(
                    embedded.clone(),
                    O::linear(widen[0].clone(), weight.clone()),
                    O::affine(widen[1].clone(), weight, bias),
                ),
                false => O::affine(rows.clone(), weight, bias),
            };
            let (all, mut asking) = (signal.clone(), lengths);
            if layer == self.layers {
                let rows = (0..).zip(tokens).filter_map(|(row, &token)| is_wanted(token).then_some(row));
                (signal, asking) = (O::gather(signal, rows.collect(), 1), &wanted);
            }
            let queries = project(layers.affine_parts("encoder.queries", [self.hidden; 2]), &signal);
            let memory = layers.affine_parts("encoder.memory", [self.hidden, 2 * self.hidden]);
            let attended = match 2 * self.heads * asking.total() < tokens.len() {
                true => self.attend_for_few::<B, O>(queries, all, memory, [asking, lengths]),
                false => O::attend(queries, project(memory, &all), self.heads, asking, lengths),
            };
            let attended = layers.affine("encoder.attended", attended, self.hidden);
            signal = layers.layer_norm("encoder.attention", attended, signal, self.epsilon);
            let inner = O::gelu(layers.affine("encoder.expand", signal.clone(), self.feed_forward), self.gelu);
            let outer = layers.affine("encoder.shrink", inner, self.hidden);
            signal = layers.layer_norm("encoder.output", outer, signal, self.epsilon);
        }
        signal
    }

    /// The mean cross-entropy of the hidden tokens, through PERT's head: a dense layer, tanh, and a layer as wide as
    /// the vocabulary. That one shares the table's weights, as in ALBERT.
    pub(crate) fn masked_loss<B: Backend, O: Ops<B>>(
        self,
        layers: &mut Layers<B, O>,
        inputs: &[Input],
    ) -> Tensor<B, 2> {
        let hidden = self.encode(layers, &Packets::of(inputs, 1), |token| token == UNK);
        let hidden = layers.dense("masked.dense", Sequences::of_rows(hidden), self.embedding, Tanh).rows;
        let targets = inputs.iter().flat_map(|input| &input.extras).map(|&token| token as u32).collect();
        O::token_loss(
            hidden,
            self.words(layers),
            layers.zeros(TOKEN_BIASES.trim_end_matches(".bias"), VOCABULARY),
            targets,
        )
    }
}
