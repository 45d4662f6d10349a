//! The types that every part of wiretell shares: traces, data sets, splits, and the traits of attacks and
//! defenses. Nothing here opens a file, reads a clock or prints.

mod attack;
mod dataset;
mod defense;
mod error;
mod flow;
mod graph;
mod host;
mod intake;
mod interrupt;
mod observe;
mod partition;
mod random;
mod rehearsal;
mod repack;
mod samples;
pub mod spec;
mod split;
pub mod stats;
mod trace;
mod train;
pub mod units;
pub mod vector;
mod view;
mod window;

pub use attack::{Attack, Explain, Extractor, Model, Prior, Row, Scores, load_state, save_state};
pub use dataset::{
    Dataset, Event, Label, Recording, Sample, Side, Task, UNMONITORED, folded, natural_order, numbered_classes,
};
pub use defense::{Defense, MAX_SENT_PACKETS, Machines, Output, Overflow, Setting, Shaper, Sink, shape};
pub use error::{Error, Result};
pub use flow::{Content, Conversation, FlowRule, KEPT_BYTES, KEPT_PACKETS, Payload};
pub use graph::{Graph, Link, MAX_LINKS, MAX_NODES, MAX_RECEIVERS, Measured, Node, Pairs};
pub use host::{Device, Epoch, Host, Pretrained, Silent, Status};
pub use intake::{Intake, Problem};
pub use interrupt::Interrupt;
pub use observe::{Observation, Observed};
pub use partition::Partition;
pub use random::{Rng, Seed};
pub use samples::Samples;
pub use split::{Fold, Split, SplitRule};
pub use trace::{CELL_BYTES, Direction, Packet, Protocol, SizeUnit, Trace};
pub use train::Train;
pub use units::{Seconds, Timestamp};
pub use view::{Shown, View};
pub use window::Windows;
