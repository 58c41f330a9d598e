#![no_main]

use spanhouse_fuzz::damaged_journal::{Case, check};

libfuzzer_sys::fuzz_target!(|case: Case| check(case));
