//! Attacks on flows.

pub(crate) mod baselines;
pub(crate) mod bigram;
pub(crate) mod blend;
pub mod features;
pub(crate) mod pert;
pub(crate) mod tree;

use wiretell_core::View;

/// The views of an attack that reads bytes.
const BYTE_VIEWS: &[View] =
    &[View::Payload, View::Names, View::Handshake, View::Ciphertext, View::Addresses, View::All];
