#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| spanhouse_fuzz::requests::json(bytes));
