//! `reproduce`.

use jiff::tz::TimeZone;
use wiretell_audit::reproduce::{iot_shaping, iot_shaping_options, pert, wang14};
use wiretell_audit::task::DeviceOptions;
use wiretell_core::{Result, Seed, Task};
use wiretell_report::{Redactor, terminal};

use crate::args::{InputArgs, Paper, ReportArgs};
use crate::load::cut_to_learn;
use crate::output::Folder;
use crate::workbench::Workbench;

pub fn run(paper: Paper, input: &InputArgs, report: &ReportArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    let console = workbench.console;
    let sources = input.sources(Folder::files(report.out.as_deref()), &[])?;
    let folder = Folder::prepare(report.out.as_deref())?;
    let read = |task: Task| -> Result<_> {
        let (recordings, mut intake) = input.read(task, &sources, console)?;
        let options = DeviceOptions { zone: input.timezone.clone().unwrap_or(TimeZone::UTC), ..iot_shaping_options() };
        Ok((cut_to_learn(task, recordings, &options, &mut intake)?, intake))
    };
    let mut reproduction = match paper {
        Paper::Wang14 => read(Task::Sites).and_then(|(dataset, intake)| wang14(&dataset, intake, workbench)),
        Paper::IotShaping => {
            read(Task::Devices).and_then(|(dataset, intake)| iot_shaping(&dataset, intake, seed, workbench))
        }
        Paper::Pert => read(Task::Apps).and_then(|(dataset, intake)| pert(&dataset, intake, seed, workbench)),
        Paper::Roto => super::topology::reproduce::run(input, &sources, seed, workbench),
    }?;
    if !report.show_addresses {
        let mut redactor = Redactor::default();
        reproduction.rows.iter_mut().for_each(|row| redactor.text(&mut row.name));
        redactor.intake(&mut reproduction.data);
    }
    console.print(&reproduction, || terminal::reproduction(&reproduction))?;
    folder.map_or(Ok(()), |folder| folder.replace(|new| new.write_reproduction(&reproduction)))
}
