//! The bindings between R and `rollfit-core`. They convert values and do nothing else.
//!
//! Nothing here raises an R error: extendr would use its text as a format string. Failures are
//! returned as a string, and R raises the condition.

use extendr_api::prelude::*;

mod as_of;
mod bases;
mod calendar;
mod columns;
mod combine;
mod engine;
mod failure;
mod forecast_index;
mod grid;
mod job;
mod memory;
mod moving;
mod records;
mod summaries;
mod values;

extendr_module! {
    mod rollfit;
    use as_of;
    use bases;
    use calendar;
    use columns;
    use combine;
    use engine;
    use grid;
    use moving;
    use forecast_index;
    use records;
    use summaries;
}
