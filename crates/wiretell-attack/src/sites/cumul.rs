//! CUMUL: samples of the cumulative size curve, and an SVM.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wiretell_core::spec::{Entry, Param};
use wiretell_core::stats::argmax;
use wiretell_core::{
    Attack, Device, Direction, Host, Model, Packet, Result, Samples, Scores, Seed, Train, load_state, save_state,
};
use wiretell_learn::{Svm, SvmParams};

use crate::series::cumulative_curve;
use crate::sheet::FeatureSet;

pub(crate) const CUMUL: FeatureSet = FeatureSet {
    name: "cumul",
    summary: "CUMUL: four totals and 100 samples of the cumulative curve",
    fill: |sample, sheet| {
        let size = |packet: &Packet| f64::from(packet.size) / f64::from(sample.unit.bytes());
        for direction in [Direction::In, Direction::Out] {
            let sizes = sample.packets.iter().filter(|packet| packet.direction == direction).map(size);
            sheet.under(direction.name(), |sheet| {
                sheet.one("count", sizes.clone().count() as f64);
                sheet.one("total", sizes.fold(0.0, |sum, size| sum + size));
            });
        }
        sheet.many("curve", cumulative_curve(sample.packets, 100, size));
    },
};

pub(crate) const ENTRY: Entry<Arc<dyn Attack>> = Entry {
    name: "cumul",
    summary: "an RBF SVM on the cumulative size curve",
    source: "Panchenko et al., NDSS 2016",
    params: &[
        Param::new("c", "131072", "penalty for an error"),
        Param::new("gamma", "8", "sharpness of the kernel; `auto` tries 1/8, 1/2, 2 and 8 on a training fold"),
    ],
    build: |args| {
        let gamma = args.unless_auto("gamma", |key| args.number(key, 1e-6..=1e6))?;
        Ok(Arc::new(Cumul { cost: args.number("c", 1e-3..=1e7)? as f32, gamma: gamma.map(|gamma| gamma as f32) }))
    },
};

struct Cumul {
    cost: f32,
    gamma: Option<f32>,
}

#[derive(Serialize, Deserialize)]
struct Fitted {
    svm: Svm,
}

impl Cumul {
    fn fit_with(&self, train: &Train, gamma: f32) -> Result<Fitted> {
        let params = SvmParams { cost: self.cost, gamma };
        Ok(Fitted { svm: Svm::fit(&train.samples().features(&CUMUL)?, train.labels(), train.classes(), params) })
    }

    fn best_gamma(&self, train: &Train) -> Result<f32> {
        let (fitted, held_out) = train.validation_split(0.3);
        let gammas = [8.0, 2.0, 0.5, 0.125];
        let right_with = |&gamma: &f32| {
            let scores = self.fit_with(&fitted, gamma)?.predict(held_out.samples())?;
            Ok(scores.iter().zip(held_out.labels()).filter(|(scores, label)| argmax(scores) == **label).count())
        };
        Ok(gammas[argmax(&gammas.iter().map(right_with).collect::<Result<Vec<_>>>()?)])
    }
}

impl Attack for Cumul {
    fn fit(&self, train: &Train, _: Seed, _: &dyn Host) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.fit_with(train, self.gamma.map_or_else(|| self.best_gamma(train), Ok)?)?))
    }

    fn load(&self, state: &[u8], _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(load_state::<Fitted>(state)?))
    }
}

impl Model for Fitted {
    fn predict(&self, samples: &Samples) -> Result<Scores> {
        Ok(self.svm.scores(&samples.features(&CUMUL)?))
    }

    fn save(&self) -> Result<Vec<u8>> {
        save_state(self)
    }
}
