//! Reads any text as HWL and as TOML. The checkout's workflows are its seeds:
//!
//! ```sh
//! mkdir -p fuzz/corpus && cp --backup=numbered workflows/*/*.hwl workflows/*/*.toml ui-tests/cases/*.hwl henson-core/tests/*/*.hwl fuzz/corpus
//! cargo fuzz run --sanitizer none workflow fuzz/corpus -- -max_total_time=300
//! ```
#![no_main]

#[path = "../../henson-core/tests/parsing/rules.rs"]
mod rules;

use henson_core::parse::Spelling;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for spelling in [Spelling::Hwl, Spelling::Toml] {
        // Errors are as good an end as a conversion.
        let _ = rules::check(text, spelling);
    }
});
