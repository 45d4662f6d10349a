//! The published attacks on page loads.

pub(crate) mod cumul;
pub(crate) mod deep;
pub(crate) mod kfp;
pub(crate) mod kfp_features;
pub(crate) mod knn;
mod sequence;
mod unanimity;
pub mod wang;
