//! Neural networks: the architectures, the ops that they run on, and one training loop. No other crate names burn.

#[cfg(feature = "cuda")]
mod cuda;
mod engine;
mod fused;
mod input;
mod layers;
mod models;
mod network;
mod ops;
mod shape;
#[cfg(any(test, feature = "cuda"))]
mod stock;
mod train;
mod weights;

pub use self::engine::{Engine, Lesson, check_device, engine};
pub use self::input::{Encode, Input};
pub use self::models::{Architecture, Blueprint};
pub use self::network::{Network, StoredNetwork};
pub use self::train::{Recipe, train};
pub use self::weights::Weights;
