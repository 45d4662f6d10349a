//! Neural networks: the architectures, the ops that they run on, and one training loop. No other crate names burn.

#[cfg(feature = "cuda")]
mod cuda;
mod encoder;
mod engine;
mod fused;
mod hugging_face;
mod input;
mod layers;
mod models;
mod network;
mod ops;
mod pretrain;
mod shape;
#[cfg(any(test, feature = "cuda"))]
mod stock;
pub mod tokens;
mod train;
mod weights;

pub use self::encoder::Encoder;
pub use self::engine::{Engine, Lesson, check_device, engine};
pub use self::fused::small;
pub use self::input::{Encode, Input};
pub use self::models::{Albert, Architecture, Blueprint, HAST_BYTES, Pert, SQUARE};
pub use self::network::{Network, StoredNetwork};
pub use self::ops::Gelu;
pub use self::pretrain::{Pretraining, Scan, pretrain};
pub use self::train::{Recipe, train};
pub use self::weights::Weights;
