//! Results to files. A file appears whole or not at all.

mod atomic;
mod model;
mod npz;
mod pcap;
mod table;
mod wang;

pub use self::atomic::{Access, check_unused, write_bytes, write_file, write_folder, write_together};
pub use self::model::Stored;
pub use self::npz::{LabelledRows, write_features_npz, write_traces_npz};
pub use self::pcap::PcapWriter;
pub(crate) use self::table::FORMULA_STARTS;
pub use self::table::{Column, Kind, Rows, TableFormat, collect_table, write_table};
pub use self::wang::write_trace_line;
