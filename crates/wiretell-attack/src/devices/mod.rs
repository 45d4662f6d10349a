//! Attacks on windows of a device's traffic.

pub(crate) mod features;
pub(crate) mod forest;
pub(crate) mod sequential;
