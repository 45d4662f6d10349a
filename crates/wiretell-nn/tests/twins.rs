//! Each architecture against its twin in PyTorch and `transformers`. `python bench/twins.py` prints `twins.json`.

mod cases;

use std::collections::HashMap;

/// The most outputs of a case that `twins.json` holds, counted from the last.
const KEPT: usize = 200;

#[test]
fn each_architecture_gives_the_logits_of_its_pytorch_twin() {
    let twins: HashMap<String, Vec<f32>> = serde_json::from_str(include_str!("twins.json")).unwrap();
    for case in cases::cases() {
        let (all, expected) = (case.outputs().unwrap(), &twins[case.name]);
        let found: Vec<f32> = all.iter().rev().step_by(1 + all.len() / KEPT).copied().collect();
        let size = expected.iter().fold(0f32, |size, logit| size.max(logit.abs()));
        let worst = found.iter().zip(expected).map(|(a, b)| (a - b).abs() / size).max_by(f32::total_cmp).unwrap();
        println!("{}: {worst:e} of the largest logit, {size}", case.name);
        // An encoder's outputs are held to an absolute bound.
        let worst = if case.name.starts_with("albert") { worst * size } else { worst };
        assert!(found.len() == expected.len() && worst < 1e-4, "{}: {found:?} and {expected:?}", case.name);
    }
}
