//! Writes the test cases into a folder, for `bench/twins.py`.

#[path = "../tests/cases/mod.rs"]
mod cases;

use std::error::Error;
use std::path::PathBuf;

use serde_json::json;
use wiretell_nn::Encoder;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: cases FOLDER")?);
    for case in cases::cases() {
        if let Some(albert) = case.blueprint.architecture.encoder() {
            let encoder = Encoder { weights: case.weights.clone(), ..Encoder::untrained(albert, false) };
            let ((config, tensors), own) = (encoder.to_hugging_face()?, folder.join(case.name));
            std::fs::create_dir_all(&own)?;
            std::fs::write(own.join("config.json"), config)?;
            std::fs::write(own.join("model.safetensors"), tensors)?;
        }
        let outputs = case.outputs()?;
        let (steps, extras): (Vec<_>, Vec<_>) =
            case.inputs.into_iter().map(|input| (input.steps, input.extras)).unzip();
        let text =
            json!({"blueprint": case.blueprint, "steps": steps, "extras": extras, "outputs": outputs}).to_string();
        std::fs::write(folder.join(format!("{}.json", case.name)), text)?;
        std::fs::write(folder.join(format!("{}.safetensors", case.name)), case.weights.to_safetensors()?)?;
    }
    Ok(())
}
