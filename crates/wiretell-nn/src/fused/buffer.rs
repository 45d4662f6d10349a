//! Memory that is used again. A fresh buffer costs a page fault for every 4 kB, which can be a third of a step.

use std::ops::{Deref, DerefMut, Range};
use std::sync::{Mutex, MutexGuard, PoisonError};

use burn_flex::{FlexTensor, Layout};
use burn_tensor::{DType, Shape};

/// Numbers in a cache line. Vectors that straddle two load more slowly.
pub(super) const LINE: usize = 16;
/// The allocator itself keeps buffers of fewer numbers.
const SMALL: usize = 8 << 10;

/// Each stays here while tensors share it, and is free once none does.
static KEPT: Mutex<Vec<FlexTensor>> = Mutex::new(Vec::new());

fn kept() -> MutexGuard<'static, Vec<FlexTensor>> {
    KEPT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives the kept memory back to the system.
pub(crate) fn release() {
    kept().clear();
}

/// Numbers to be overwritten: they hold whatever their last user left.
pub(super) struct Buffer {
    storage: FlexTensor,
    range: Range<usize>,
}

impl Buffer {
    pub fn new(count: usize) -> Self {
        let needed = count + LINE;
        let size = |storage: &FlexTensor| storage.storage::<f32>().len();
        let reused = (needed >= SMALL).then(|| {
            let mut kept = kept();
            let near =
                |place: &usize| kept[*place].is_unique() && (needed / 2..needed * 3).contains(&size(&kept[*place]));
            let best = (0..kept.len()).filter(near).min_by_key(|&at| (size(&kept[at]) < needed, size(&kept[at])))?;
            // One that is a little too small makes way, so that batches of varying size do not pile buffers up.
            Some(kept.swap_remove(best)).filter(|storage| size(storage) >= needed)
        });
        let spare = if needed >= SMALL { needed / 4 } else { 0 };
        let fresh =
            || FlexTensor::from_data(burn_tensor::TensorData::new(vec![0f32; needed + spare], [needed + spare]));
        let storage = reused.flatten().unwrap_or_else(fresh);
        let start = storage.storage::<f32>().as_ptr().align_offset(LINE * size_of::<f32>()).min(LINE);
        Self { storage, range: start..start + count }
    }

    pub fn zeros(count: usize) -> Self {
        let mut buffer = Self::new(count);
        buffer.fill(0.0);
        buffer
    }

    pub fn into_tensor(self, shape: Shape) -> FlexTensor {
        assert_eq!(shape.num_elements(), self.range.len());
        let strides = Layout::contiguous(shape.clone()).strides().to_vec();
        FlexTensor::from_arc(self.storage.data_arc(), Layout::new(shape, strides, self.range.start), DType::F32)
    }
}

impl From<&[f32]> for Buffer {
    fn from(values: &[f32]) -> Self {
        let mut buffer = Self::new(values.len());
        buffer.copy_from_slice(values);
        buffer
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.range.len() + LINE >= SMALL {
            kept().push(self.storage.clone());
        }
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.storage.storage()[self.range.clone()]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage.storage_mut()[self.range.clone()]
    }
}

/// Cuts `values` into consecutive parts of some sizes.
pub(super) fn parts(mut values: &mut [f32], sizes: impl Iterator<Item = usize>) -> Vec<&mut [f32]> {
    sizes.map(|size| values.split_off_mut(..size).expect("the parts fit")).collect()
}
