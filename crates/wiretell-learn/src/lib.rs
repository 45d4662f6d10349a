//! Learners that know nothing of networks. Each gives the same result at any thread count.

mod blend;
mod columns;
mod forest;
mod linear;
pub mod neighbours;
mod ridge;
pub mod separation;
mod svm;
mod vector;

pub use self::blend::{Blend, BlendParams};
pub use self::forest::{Forest, ForestParams, LeafIndex};
pub use self::linear::{Linear, LinearParams};
pub use self::svm::{Svm, SvmParams};
