//! What a network reads.

use serde::{Deserialize, Serialize};
use wiretell_core::Observed;

use crate::Blueprint;

/// One sequence.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Input {
    /// Each channel of each step. There may be fewer steps than the network takes, but not more.
    pub steps: Vec<f32>,
    /// Numbers about the whole sequence, which join before the last layers.
    pub extras: Vec<f32>,
}

/// Turns a sample into one or more sequences. Training draws one of them each epoch, and an answer weighs them all.
pub type Encode<'a> = dyn Fn(&Observed) -> Vec<Input> + Sync + 'a;

/// Brings inputs to about unit size, as learnt from training samples.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scaling {
    /// For each channel, a factor alone: zero has to go on meaning no traffic.
    channels: Vec<f32>,
    /// For each extra, its mean and a factor.
    extras: Vec<(f32, f32)>,
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    wiretell_core::stats::ratio(sum, count)
}

/// One over the root mean square. What never varies is left as it is.
fn factor(values: impl Iterator<Item = f32>) -> f32 {
    let size = mean(values.map(|value| f64::from(value).powi(2))).sqrt();
    if size > 1e-4 { (1.0 / size) as f32 } else { 1.0 }
}

impl Scaling {
    pub fn fit(inputs: &[Input], blueprint: &Blueprint) -> Self {
        let (channels, scaled) = (blueprint.channels, if blueprint.architecture.reads_tokens() { &[] } else { inputs });
        let channel =
            |at| factor(scaled.iter().flat_map(|input| input.steps.iter().skip(at).step_by(channels)).copied());
        let extra = |at: usize| {
            let centre = mean(inputs.iter().map(|input| f64::from(input.extras[at]))) as f32;
            (centre, factor(inputs.iter().map(|input| input.extras[at] - centre)))
        };
        Self { channels: (0..channels).map(channel).collect(), extras: (0..blueprint.extras).map(extra).collect() }
    }

    pub fn suits(&self, blueprint: &Blueprint) -> bool {
        (self.channels.len(), self.extras.len()) == (blueprint.channels, blueprint.extras)
            && !(blueprint.architecture.reads_tokens() && self.channels != [1.0])
    }

    pub fn applied(&self, mut input: Input) -> Input {
        input.steps.iter_mut().zip(self.channels.iter().cycle()).for_each(|(value, factor)| *value *= factor);
        input
            .extras
            .iter_mut()
            .zip(&self.extras)
            .for_each(|(value, (centre, factor))| *value = (*value - centre) * factor);
        input
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Architecture;

    #[test]
    fn channels_keep_their_zero_and_extras_are_standardised() {
        let blueprint = Blueprint { architecture: Architecture::Mlp, steps: 2, channels: 2, extras: 1, classes: 2 };
        let inputs = [
            Input { steps: vec![0.0, 0.0, 4.0, 0.0], extras: vec![1.0] },
            Input { steps: vec![0.0; 4], extras: vec![5.0] },
        ];
        let scaled =
            Scaling::fit(&inputs, &blueprint).applied(Input { steps: vec![6.0, 7.0, 0.0, 0.0], extras: vec![7.0] });
        assert_eq!(scaled, Input { steps: vec![3.0, 7.0, 0.0, 0.0], extras: vec![2.0] });
    }
}
