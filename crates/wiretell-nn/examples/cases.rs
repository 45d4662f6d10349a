//! Writes the test cases into a folder, for `bench/twins.py`.

#[path = "../tests/cases/mod.rs"]
mod cases;

use std::error::Error;
use std::path::PathBuf;

use serde_json::json;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: cases FOLDER")?);
    for case in cases::cases() {
        let (steps, extras): (Vec<_>, Vec<_>) =
            case.inputs.into_iter().map(|input| (input.steps, input.extras)).unzip();
        let text = json!({"blueprint": case.blueprint, "steps": steps, "extras": extras}).to_string();
        std::fs::write(folder.join(format!("{}.json", case.name)), text)?;
        std::fs::write(folder.join(format!("{}.safetensors", case.name)), case.weights.to_safetensors()?)?;
    }
    Ok(())
}
