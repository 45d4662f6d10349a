//! libFuzzer's entry. `run` builds it and sets its variables.

#![no_main]

use std::sync::LazyLock;

static SETTINGS: LazyLock<[String; 2]> =
    LazyLock::new(|| ["FUZZ_TARGET", "FUZZ_FILE"].map(|name| std::env::var(name).expect(name)));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wiretell_fuzz::feed(&SETTINGS[0], SETTINGS[1].as_ref(), bytes));
