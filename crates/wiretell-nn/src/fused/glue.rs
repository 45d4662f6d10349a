//! Makes a burn op of a pair of functions on slices.

use std::sync::Arc;

use burn_autodiff::Autodiff;
use burn_autodiff::checkpoint::base::Checkpointer;
use burn_autodiff::checkpoint::strategy::NoCheckpointing;
use burn_autodiff::grads::Gradients;
use burn_autodiff::ops::{Backward, Ops, OpsKind};
use burn_flex::{Flex, FlexDevice, FlexTensor};
use burn_tensor::backend::{AutodiffBackend, Backend};
use burn_tensor::ops::FloatTensor;
use burn_tensor::{Shape, Tensor, TensorMetadata, TensorPrimitive};

use super::buffer::Buffer;

/// What a backward pass is given.
pub(super) struct Passed<'a, const N: usize> {
    pub inputs: [&'a [f32]; N],
    pub output: &'a [f32],
    /// The loss's gradient at the output.
    pub gradient: &'a [f32],
    /// Which inputs' gradients are used.
    pub wanted: [bool; N],
}

pub(super) trait Kernel<const N: usize>: Send + Sync + 'static {
    /// Computes the output. If `learning`, a backward pass will follow.
    fn forward(&mut self, inputs: [&[f32]; N], learning: bool) -> Buffer;

    /// The loss's gradient at each input that is wanted.
    fn backward(&self, passed: Passed<N>) -> [Option<Buffer>; N];
}

/// A back end whose tensors are in main memory.
pub(crate) trait OnCpu: Backend<Device = FlexDevice> {
    fn plain(tensor: &FloatTensor<Self>) -> &FlexTensor;

    fn is_tracked(tensor: &FloatTensor<Self>) -> bool;

    fn untracked(plain: FlexTensor) -> FloatTensor<Self>;

    fn record<const N: usize>(inputs: [FloatTensor<Self>; N], output: FlexTensor, back: Back<N>) -> FloatTensor<Self>;
}

type BackFunction<const N: usize> = dyn Fn(FlexTensor, [bool; N]) -> [Option<FlexTensor>; N] + Send + Sync;

/// From the gradient at an op's output to those at its inputs.
#[derive(Clone)]
pub(crate) struct Back<const N: usize>(Arc<BackFunction<N>>);

impl<const N: usize> std::fmt::Debug for Back<N> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a fused op")
    }
}

impl<const N: usize> Backward<Flex, N> for Back<N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let found = (self.0)(gradients.consume::<Flex>(&ops.node), ops.parents.each_ref().map(Option::is_some));
        for (parent, gradient) in ops.parents.into_iter().zip(found).filter_map(|(parent, found)| parent.zip(found)) {
            gradients.register::<Flex>(parent.id, gradient);
        }
    }
}

impl OnCpu for Flex {
    fn plain(tensor: &FlexTensor) -> &FlexTensor {
        tensor
    }

    fn is_tracked(_: &FlexTensor) -> bool {
        false
    }

    fn untracked(plain: FlexTensor) -> FlexTensor {
        plain
    }

    fn record<const N: usize>(_: [FlexTensor; N], output: FlexTensor, _: Back<N>) -> FlexTensor {
        output
    }
}

impl OnCpu for Autodiff<Flex> {
    fn plain(tensor: &FloatTensor<Self>) -> &FlexTensor {
        &tensor.primitive
    }

    fn is_tracked(tensor: &FloatTensor<Self>) -> bool {
        tensor.is_tracked()
    }

    fn untracked(plain: FlexTensor) -> FloatTensor<Self> {
        Self::from_inner(plain)
    }

    fn record<const N: usize>(inputs: [FloatTensor<Self>; N], output: FlexTensor, back: Back<N>) -> FloatTensor<Self> {
        let nodes = inputs.each_ref().map(|input| input.node.clone());
        match back.prepare::<NoCheckpointing>(nodes).compute_bound().stateful() {
            OpsKind::Tracked(op) => op.finish((), output),
            OpsKind::UnTracked(op) => op.finish(output),
        }
    }
}

pub(super) fn raw<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> FloatTensor<B> {
    tensor.into_primitive().tensor()
}

/// The tensor with its numbers in order, which it mostly has already.
pub(super) fn in_order(tensor: &FlexTensor) -> FlexTensor {
    if tensor.is_contiguous() { tensor.clone() } else { tensor.to_contiguous() }
}

pub(super) fn slice(in_order: &FlexTensor) -> &[f32] {
    in_order.as_slice().expect("the tensor holds f32 in order")
}

/// Runs a kernel as an op whose output has `shape`.
pub(super) fn apply<B: OnCpu, const N: usize, const D: usize>(
    mut kernel: impl Kernel<N>,
    inputs: [FloatTensor<B>; N],
    shape: [usize; D],
) -> Tensor<B, D> {
    let plain = inputs.each_ref().map(|input| in_order(B::plain(input)));
    let learning = inputs.iter().any(B::is_tracked);
    let output = kernel.forward(plain.each_ref().map(slice), learning).into_tensor(Shape::new(shape));
    let kept = output.clone();
    let back = move |gradient: FlexTensor, wanted| {
        let (inputs, gradient) = (plain.each_ref().map(slice), in_order(&gradient));
        let mut found = kernel.backward(Passed { inputs, output: slice(&kept), gradient: slice(&gradient), wanted });
        std::array::from_fn(|input| Some(found[input].take()?.into_tensor(plain[input].shape())))
    };
    Tensor::from_primitive(TensorPrimitive::Float(B::record(inputs, output, Back(Arc::new(back)))))
}
