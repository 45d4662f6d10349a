//! Named matrices in main memory, and their safetensors form.

use std::collections::BTreeMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wiretell_core::{Error, Result};

/// Each matrix's rows and columns, and its numbers row by row.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Weights(pub BTreeMap<String, ([usize; 2], Vec<f32>)>);

fn damaged(reason: impl std::fmt::Display) -> Error {
    Error::Input(format!("the weights are damaged: {reason}"))
}

pub(crate) fn to_bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub(crate) fn from_bytes(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect()
}

impl Weights {
    /// The same matrices, with the values of `learnt` wherever that has one of the same name.
    pub fn taking(mut self, learnt: &Self) -> Self {
        self.0
            .iter_mut()
            .for_each(|(name, own)| learnt.0.get(name).into_iter().for_each(|other| own.clone_from(other)));
        self
    }

    /// Stands for all the values.
    pub(crate) fn checksum(&self) -> u64 {
        self.0.values().fold(0, |seed, (_, values)| xxhash_rust::xxh3::xxh3_64_with_seed(&to_bytes(values), seed))
    }

    /// The bytes of a safetensors file.
    pub fn to_safetensors(&self) -> Result<Vec<u8>> {
        let all: Vec<_> = self.0.iter().map(|(name, (shape, values))| (name, shape, to_bytes(values))).collect();
        let views =
            all.iter().map(|(name, shape, bytes)| Ok((name, TensorView::new(Dtype::F32, shape.to_vec(), bytes)?)));
        views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, None)).map_err(damaged)
    }

    /// Reads what [`Self::to_safetensors`] gave.
    pub fn from_safetensors(bytes: &[u8]) -> Result<Self> {
        let matrix = |(name, view): (String, TensorView)| match (view.dtype(), view.shape()) {
            (Dtype::F32, &[rows, columns]) => Ok((name, ([rows, columns], from_bytes(view.data())))),
            _ => Err(damaged(format!("{name} is not a matrix of f32"))),
        };
        SafeTensors::deserialize(bytes)
            .map_err(damaged)?
            .tensors()
            .into_iter()
            .map(matrix)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Checks that the names and shapes are those of `expected`.
    pub(crate) fn check_against(&self, expected: &Self) -> Result<()> {
        let shape = |weights: &Self, name: &str| weights.0.get(name).map(|matrix| matrix.0);
        let odd = self.0.keys().chain(expected.0.keys()).find(|name| shape(self, name) != shape(expected, name));
        odd.map_or(Ok(()), |name| Err(damaged(format!("{name} does not fit the architecture"))))
    }
}

impl Serialize for Weights {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.to_safetensors().map_err(serde::ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Weights {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_safetensors(&serde_bytes::ByteBuf::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
