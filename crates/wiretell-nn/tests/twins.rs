//! Each architecture against its twin in PyTorch. `python bench/twins.py` prints `twins.json`.

mod cases;

use std::collections::HashMap;

use wiretell_core::Device;
use wiretell_nn::engine;

#[test]
fn each_architecture_gives_the_logits_of_its_pytorch_twin() {
    let twins: HashMap<String, Vec<f32>> = serde_json::from_str(include_str!("twins.json")).unwrap();
    for case in cases::cases() {
        let (found, expected) =
            (engine(case.blueprint, case.weights, Device::Cpu).unwrap().logits(&case.inputs), &twins[case.name]);
        let size = expected.iter().fold(0f32, |size, logit| size.max(logit.abs()));
        let worst = found.iter().zip(expected).map(|(a, b)| (a - b).abs() / size).max_by(f32::total_cmp).unwrap();
        println!("{}: {worst:e} of the largest logit, {size}", case.name);
        assert!(found.len() == expected.len() && worst < 1e-4, "{}: {found:?} and {expected:?}", case.name);
    }
}
