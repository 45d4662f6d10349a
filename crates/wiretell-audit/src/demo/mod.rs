//! Seeded, generated traffic. It shows how wiretell works and says nothing about real networks.

mod apps;
mod devices;
mod sites;

use wiretell_core::{Recording, Seed, Task};

/// Generated recordings for a task.
pub fn recordings(task: Task, seed: Seed) -> Vec<Recording> {
    match task {
        Task::Sites => sites::recordings(seed.derive("demo")),
        Task::Apps => apps::recordings(seed.derive("demo")),
        Task::Devices => devices::recordings(seed.derive("demo")),
    }
}
