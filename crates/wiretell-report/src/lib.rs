//! Results as text, HTML, SVG and LaTeX. Users' labels stay text in all of them.

mod html;
mod plot;
mod redact;
pub mod study;
mod table;
pub mod tables;
pub mod terminal;
pub mod topology;
mod tuning;

pub use self::html::{Page, audit_page, reproduction_page};
pub use self::plot::Plot;
pub use self::redact::Redactor;
pub use self::table::{Table, printable};
