//! Traces and rows, to NumPy and back.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use rayon::prelude::*;
use wiretell_core::{
    CELL_BYTES, Direction, Error, Interrupt, Packet, Protocol, Result, Row, Samples, Seconds, SizeUnit, Trace,
    load_state, save_state,
};

use crate::job::raised;

const LONGEST: Seconds = 3.2e8;
const LARGEST: u64 = 1 << 24;

/// A `wiretell.Trace`, whose arrays are of one length.
#[derive(FromPyObject)]
pub struct Columns<'py> {
    times: PyReadonlyArray1<'py, f64>,
    sizes: PyReadonlyArray1<'py, i64>,
    span: Option<Seconds>,
    udp: Option<PyReadonlyArray1<'py, bool>>,
    dummy: Option<PyReadonlyArray1<'py, bool>>,
    flow: Option<Vec<u8>>,
}

/// The same arrays, which threads can read.
struct Slices<'a> {
    times: &'a [f64],
    sizes: &'a [i64],
    span: Option<Seconds>,
    udp: &'a [bool],
    dummy: &'a [bool],
    flow: Option<&'a [u8]>,
}

impl Slices<'_> {
    fn trace(&self) -> Result<Trace> {
        let Self { times, sizes, span, udp, dummy, flow } = *self;
        if !times.iter().chain(&span).all(|time| (0.0..=LONGEST).contains(time)) {
            return Err(Error::Input("a trace's times are seconds from its start, from 0 to ten years".into()));
        } else if sizes.iter().any(|&size| size == 0 || size.unsigned_abs() > LARGEST) {
            return Err(Error::Input(
                "a packet's size is from 1 byte to 16 MiB, and negative if it is incoming".into(),
            ));
        }
        let is_cells =
            !sizes.is_empty() && [1, CELL_BYTES.into()].iter().any(|&one| sizes.iter().all(|size| size.abs() == one));
        let packet = |nth: usize| Packet {
            time: times[nth],
            size: if is_cells { CELL_BYTES } else { sizes[nth].unsigned_abs() as u32 },
            direction: if sizes[nth] > 0 { Direction::Out } else { Direction::In },
            protocol: if udp.get(nth) == Some(&true) { Protocol::Udp } else { Protocol::Tcp },
        };
        let mut order: Vec<usize> = (0..times.len().min(sizes.len())).collect();
        order.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        Ok(Trace {
            packets: order.iter().copied().map(packet).collect(),
            start: None,
            span,
            unit: if is_cells { SizeUnit::Cells } else { SizeUnit::Bytes },
            flow: flow.map(load_state).transpose()?.map(Arc::new),
            dummies: order.iter().take(dummy.len()).map(|&nth| dummy.get(nth) == Some(&true)).collect(),
        })
    }
}

impl Columns<'_> {
    fn slices(&self) -> PyResult<Slices<'_>> {
        let [udp, dummy] =
            [&self.udp, &self.dummy].map(|marks| marks.as_ref().map_or(Ok(&[][..]), |marks| marks.as_slice()));
        let (times, sizes) = (self.times.as_slice()?, self.sizes.as_slice()?);
        Ok(Slices { times, sizes, span: self.span, udp: udp?, dummy: dummy?, flow: self.flow.as_deref() })
    }

    /// The trace, in order of time.
    pub fn trace(&self) -> PyResult<Trace> {
        self.slices()?.trace().map_err(raised)
    }

    /// The same for many. The GIL stays held, so that nothing changes the arrays meanwhile.
    pub fn traces(all: &[Self], threads: usize) -> PyResult<Vec<Trace>> {
        let slices = all.iter().map(Self::slices).collect::<PyResult<Vec<_>>>()?;
        Interrupt::default().run(threads, || slices.par_iter().map(Slices::trace).collect()).map_err(raised)
    }
}

/// A trace as the buffers that NumPy takes over.
pub struct Arrays {
    times: Vec<f64>,
    sizes: Vec<i64>,
    span: Option<Seconds>,
    udp: Option<Vec<bool>>,
    flow: Option<Vec<u8>>,
}

impl Arrays {
    pub fn new(packets: &[Packet], span: Option<Seconds>) -> Self {
        let is_udp = |packet: &Packet| packet.protocol == Protocol::Udp;
        Self {
            times: packets.iter().map(|packet| packet.time).collect(),
            sizes: packets.iter().map(|packet| i64::from(packet.size) * if packet.is_out() { 1 } else { -1 }).collect(),
            span,
            udp: packets.iter().any(is_udp).then(|| packets.iter().map(is_udp).collect()),
            flow: None,
        }
    }

    pub fn of_samples(samples: &Samples) -> Result<Vec<Self>> {
        samples.map(|sample| Self::new(sample.packets, samples.span()))
    }

    pub fn add_flow(&mut self, trace: &Trace) -> Result<()> {
        trace.flow.as_ref().map(save_state).transpose().map(|flow| self.flow = flow)
    }
}

impl<'py> IntoPyObject<'py> for Arrays {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let (times, sizes, udp) =
            (self.times.into_pyarray(py), self.sizes.into_pyarray(py), self.udp.map(|udp| udp.into_pyarray(py)));
        CLASS.import(py, "wiretell._trace", "Trace")?.call1((times, sizes, self.span, udp, py.None(), self.flow))
    }
}

/// Rows of `width` values as one array.
pub fn matrix<'py>(py: Python<'py>, rows: &[Row], width: usize) -> PyResult<Bound<'py, PyArray2<f32>>> {
    rows.concat().into_pyarray(py).reshape([rows.len(), width])
}
