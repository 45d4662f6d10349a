//! Pre-trained encoders on disk: a file of our own, or a folder in Hugging Face's layout.

use std::path::Path;

use wiretell_core::Result;
use wiretell_io::Fault;
use wiretell_io::write::{Stored, write_folder};
use wiretell_nn::Encoder;

const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";
/// Ours: the flows that it learnt from, eight bytes each.
const SEEN: &str = "wiretell-seen.bin";

pub fn read(path: &Path) -> Result<Encoder> {
    let named = |error| Fault::from(error).in_file(path);
    if !path.is_dir() {
        return Ok(Encoder::from_bytes(&Stored::Encoder.read(path)?).map_err(named)?);
    }
    let part = |name: &str| std::fs::read(path.join(name)).map_err(|error| Fault::Io(error).in_file(&path.join(name)));
    let mut encoder = Encoder::from_hugging_face(&part(CONFIG)?, &part(WEIGHTS)?).map_err(named)?;
    if path.join(SEEN).exists() {
        encoder.seen = part(SEEN)?.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    }
    Ok(encoder)
}

pub fn export(folder: &Path, encoder: &Encoder) -> Result<()> {
    let (config, weights) = encoder.to_hugging_face()?;
    let seen = encoder.seen.iter().flat_map(|identity| identity.to_le_bytes()).collect();
    let parts = [(CONFIG, config.into_bytes()), (WEIGHTS, weights), (SEEN, seen)];
    Ok(write_folder(folder, |folder| {
        Ok(parts.iter().try_for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes))?)
    })?)
}
