//! A page load as the deep attacks read it.

use serde::{Deserialize, Serialize};
use wiretell_core::stats::ratio;
use wiretell_core::{Error, Observed, Packet, Result, Seconds, Train};
use wiretell_nn::Input;

use crate::neural::Reading;
use crate::series::count_out;

/// The longest input: twenty times the papers'.
pub(super) const MAX_STEPS: usize = 100_000;
/// Robust Fingerprinting's slot: its 1,800th opens at 80 s.
const SLOT: Seconds = 80.0 / 1799.0;
/// Gaps are read on a logarithmic scale from about here, since they run from microseconds to seconds.
const SHORT_GAP: Seconds = 1e-5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Form {
    Directions,
    SignedTimes,
    /// With seven totals.
    DirectionsAndGaps,
    /// Packets each way in each slot of time. The last slot takes all that come later.
    Counts,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Sequence {
    form: Form,
    length: usize,
}

fn slot_of(packet: &Packet) -> usize {
    (packet.time / SLOT) as usize
}

impl Form {
    /// The steps that the attack's paper reads.
    fn published_length(self) -> usize {
        if self == Self::Counts { 1800 } else { 5000 }
    }

    /// The steps that a whole sample would take.
    fn steps(self, sample: &Observed) -> usize {
        if self == Self::Counts {
            sample.packets.last().map_or(0, |last| slot_of(last) + 1)
        } else {
            sample.packets.len()
        }
    }

    /// Enough steps to hold all that the paper would read of each undefended trace, even if everything that the defense
    /// adds came first.
    fn covering_length(self, train: &Train) -> Result<usize> {
        let measure = |train: &Train| train.samples().map(|sample| self.steps(sample));
        let pairs = measure(train)?.into_iter().zip(train.undefended(measure)?);
        let needed: Vec<usize> =
            pairs.map(|(seen, real)| seen.min(self.published_length() + seen.saturating_sub(real))).collect();
        if needed.iter().filter(|&&steps| steps > MAX_STEPS).count() * 100 > needed.len() {
            return Err(Error::Input(format!(
                "over 1% of the defended traces need more than the {MAX_STEPS} steps that a deep attack reads; set its `length` to cut them"
            )));
        }
        Ok(needed.into_iter().max().unwrap_or(0).min(MAX_STEPS))
    }
}

impl Sequence {
    pub fn fit(form: Form, length: Option<usize>, least: usize, train: &Train) -> Result<Self> {
        if matches!(form, Form::SignedTimes | Form::Counts) && train.is_untimed() {
            return Err(Error::Input("tiktok and robust-fp need times, and these traces hold directions alone".into()));
        }
        Ok(Self { form, length: length.map_or_else(|| form.covering_length(train), Ok)?.max(least) })
    }
}

/// Var-CNN's: the packets in all and each way, their shares, the duration and the mean gap.
fn totals(packets: &[Packet]) -> Vec<f32> {
    let (all, out) = (packets.len() as f64, count_out(packets) as f64);
    let duration = packets.last().map_or(0.0, |last| last.time);
    let sizes = [all, out, all - out, duration, ratio(duration, all) / SHORT_GAP].map(f64::ln_1p);
    sizes.into_iter().chain([ratio(out, all), ratio(all - out, all)]).map(|total| total as f32).collect()
}

impl Reading for Sequence {
    fn shape(&self) -> [usize; 3] {
        match self.form {
            Form::Directions | Form::SignedTimes => [self.length, 1, 0],
            Form::DirectionsAndGaps => [self.length, 2, 7],
            Form::Counts => [self.length, 2, 0],
        }
    }

    fn encode(&self, sample: &Observed) -> Vec<Input> {
        let (read, mut input) = (sample.packets.iter().take(self.length), Input::default());
        match self.form {
            Form::Directions => input.steps.extend(read.map(|packet| packet.direction.sign() as f32)),
            Form::SignedTimes => input.steps.extend(read.map(|packet| (packet.direction.sign() * packet.time) as f32)),
            Form::DirectionsAndGaps => {
                let mut before = 0.0;
                for packet in read {
                    let gap = packet.time - std::mem::replace(&mut before, packet.time);
                    input.steps.extend([packet.direction.sign() as f32, ((gap / SHORT_GAP) as f32).ln_1p()]);
                }
                input.extras = totals(sample.packets);
            }
            Form::Counts => {
                input.steps.resize(2 * self.form.steps(sample).min(self.length), 0.0);
                for packet in sample.packets {
                    input.steps[2 * slot_of(packet).min(self.length - 1) + packet.direction.index()] += 1.0;
                }
            }
        }
        vec![input]
    }
}

#[cfg(test)]
mod tests {
    use wiretell_core::Trace;

    use super::*;

    fn encoded(form: Form, length: usize) -> Input {
        let trace = Trace::from_words("0:+1 0.01:-1 0.05:-1 0.1:+1 9:-1");
        Sequence { form, length }.encode(&(&trace).into()).remove(0)
    }

    #[test]
    fn packets_are_cut_at_the_length_and_never_padded() {
        assert_eq!(encoded(Form::Directions, 99).steps, [1.0, -1.0, -1.0, 1.0, -1.0]);
        assert_eq!(encoded(Form::SignedTimes, 4).steps, [0.0, -0.01, -0.05, 0.1]);
    }

    /// Their networks are too large to keep as stored models in the tests.
    #[test]
    fn stored_names_of_forms_and_architectures_still_open() {
        use wiretell_core::{load_state, save_state};
        use wiretell_nn::Architecture::{self, Cnn, Df, Mlp, Robust};
        let stored = save_state(&(["directions", "signed-times", "counts"], ["df", "robust", "cnn", "mlp"])).unwrap();
        let opened: ([Form; 3], [Architecture; 4]) = load_state(&stored).unwrap();
        assert_eq!(opened, ([Form::Directions, Form::SignedTimes, Form::Counts], [Df, Robust, Cnn, Mlp]));
    }

    #[test]
    fn the_last_slot_takes_all_later_packets() {
        assert_eq!(encoded(Form::Counts, 4).steps, [1.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0]);
    }

    #[test]
    fn totals_count_the_packets_past_the_cut() {
        let Input { steps, extras } = encoded(Form::DirectionsAndGaps, 2);
        let expected =
            [1.0, 0.0, -1.0, 1001f32.ln(), 6f32.ln(), 3f32.ln(), 4f32.ln(), 10f32.ln(), 180_001f32.ln(), 0.4, 0.6];
        let found = [steps, extras].concat();
        assert!(found.len() == 11 && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?}");
    }
}
