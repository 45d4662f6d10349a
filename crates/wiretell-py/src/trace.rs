//! Traces and rows, to NumPy and back.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use wiretell_core::{CELL_BYTES, Direction, Packet, Protocol, Row, Seconds, SizeUnit, Trace, load_state, save_state};

use crate::job::{InputError, raised};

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

impl Columns<'_> {
    /// The trace, in order of time.
    pub fn trace(&self) -> PyResult<Trace> {
        let (times, sizes) = (self.times.as_slice()?, self.sizes.as_slice()?);
        if !times.iter().chain(&self.span).all(|time| (0.0..=LONGEST).contains(time)) {
            return Err(InputError::new_err("a trace's times are seconds from its start, from 0 to ten years"));
        } else if sizes.iter().any(|&size| size == 0 || size.unsigned_abs() > LARGEST) {
            return Err(InputError::new_err(
                "a packet's size is from 1 byte to 16 MiB, and negative if it is incoming",
            ));
        }
        let is_cells =
            !sizes.is_empty() && [1, CELL_BYTES.into()].iter().any(|&one| sizes.iter().all(|size| size.abs() == one));
        let is_marked = |marks: &Option<PyReadonlyArray1<bool>>, nth| {
            marks.as_ref().and_then(|marks| marks.get(nth).copied()) == Some(true)
        };
        let packet = |&nth: &usize| Packet {
            time: times[nth],
            size: if is_cells { CELL_BYTES } else { sizes[nth].unsigned_abs() as u32 },
            direction: if sizes[nth] > 0 { Direction::Out } else { Direction::In },
            protocol: if is_marked(&self.udp, nth) { Protocol::Udp } else { Protocol::Tcp },
        };
        let mut order: Vec<usize> = (0..times.len().min(sizes.len())).collect();
        order.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        Ok(Trace {
            packets: order.iter().map(packet).collect(),
            start: None,
            span: self.span,
            unit: if is_cells { SizeUnit::Cells } else { SizeUnit::Bytes },
            flow: self.flow.as_deref().map(load_state).transpose().map_err(raised)?.map(Arc::new),
            dummies: self.dummy.iter().flat_map(|_| &order).map(|&nth| is_marked(&self.dummy, nth)).collect(),
        })
    }
}

pub fn to_python<'py>(py: Python<'py>, trace: &Trace) -> PyResult<Bound<'py, PyAny>> {
    let packets = || trace.packets.iter();
    let times = packets().map(|packet| packet.time).collect::<Vec<_>>().into_pyarray(py);
    let sizes = packets().map(|packet| packet.signed_size(SizeUnit::Bytes) as i64).collect::<Vec<_>>().into_pyarray(py);
    let is_udp = |packet: &Packet| packet.protocol == Protocol::Udp;
    let udp = packets().any(is_udp).then(|| packets().map(is_udp).collect::<Vec<_>>().into_pyarray(py));
    let flow = trace.flow.as_ref().map(save_state).transpose().map_err(raised)?;
    static CLASS: pyo3::sync::PyOnceLock<Py<pyo3::types::PyType>> = pyo3::sync::PyOnceLock::new();
    CLASS.import(py, "wiretell._trace", "Trace")?.call1((times, sizes, trace.span, udp, py.None(), flow))
}

pub fn all_to_python<'py>(py: Python<'py>, traces: Vec<Trace>) -> PyResult<Vec<Bound<'py, PyAny>>> {
    traces.into_iter().map(|trace| to_python(py, &trace)).collect()
}

/// Rows of `width` values as one array.
pub fn matrix<'py>(py: Python<'py>, rows: &[Row], width: usize) -> PyResult<Bound<'py, PyArray2<f32>>> {
    rows.concat().into_pyarray(py).reshape([rows.len(), width])
}
