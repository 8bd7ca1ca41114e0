//! Running jobs.

use extendr_api::prelude::*;
use rollfit_core::{
    run_all, CancellationToken, InstructionSet, Job, Moment, Pool, PreparedJob, Status, WeightSum,
    LIMITS,
};

use crate::failure::{to_r_result, Failure, Result};
use crate::job::read_job;
use crate::memory::{allocate_uninitialised, check_memory};
use crate::values::Value;

/// Calls `work` with a pool built from `control$threads` and `control$poll`.
pub fn with_pool<T>(control: &Robj, work: impl FnOnce(&Pool) -> Result<T>) -> Result<T> {
    let settings = Value::new(control, "control");
    let threads = settings.field("threads").optional(Value::count)?;
    let poll = |progress: f64| settings.field("poll").call_predicate(progress);
    work(&Pool::new(threads, &CancellationToken::default(), &poll))
}

fn read_instruction_set(control: &Robj) -> Result<InstructionSet> {
    match Value::new(control, "control").field("lanes").optional(Value::count)? {
        Some(lanes) => InstructionSet::available()
            .into_iter()
            .find(|set| set.lanes() == lanes)
            .ok_or(Failure("lanes")),
        None => Ok(InstructionSet::best()),
    }
}

fn allocate_results(prepared_jobs: &[PreparedJob]) -> Result<Vec<Vec<Robj>>> {
    let sizes = |prepared: &PreparedJob| {
        prepared.dimensions().into_iter().map(|(rows, columns)| rows * columns)
    };
    check_memory(prepared_jobs.iter().flat_map(sizes).map(|size| 8.0 * size as f64).sum())?;
    prepared_jobs
        .iter()
        .map(|prepared| sizes(prepared).map(allocate_uninitialised::<f64>).collect())
        .collect()
}

/// Returns a list of results for each job. Each result is a matrix without a `dim` attribute.
#[extendr]
fn rust_run_jobs(jobs: Robj, control: Robj) -> Robj {
    to_r_result(|| {
        let jobs = Value::new(&jobs, "jobs").elements()?;
        let jobs = jobs.iter().map(read_job).collect::<Result<Vec<_>>>()?;
        let prepared_jobs =
            jobs.iter().map(Job::prepare).collect::<std::result::Result<Vec<_>, _>>()?;
        let mut results = allocate_results(&prepared_jobs)?;
        let buffers = results.iter_mut().map(|results| {
            results
                .iter_mut()
                .map(|result| result.as_real_slice_mut().unwrap_or_default())
                .collect()
        });
        let instructions = read_instruction_set(&control)?;
        with_pool(&control, |pool| {
            Ok(run_all(prepared_jobs.iter().zip(buffers).collect(), instructions, pool)?)
        })?;
        Ok(List::from_values(results.into_iter().map(List::from_values)))
    })
}

/// Validates `job`, and returns `TRUE` or a failure.
#[extendr]
fn rust_validate_job(job: Robj) -> Robj {
    to_r_result(|| Ok(read_job(&Value::new(&job, "job"))?.prepare().map(|_| true)?))
}

#[extendr]
fn rust_fits_in_memory(bytes: Robj) -> Robj {
    to_r_result(|| Ok(check_memory(Value::new(&bytes, "bytes").number()?).is_ok()))
}

/// Returns the core's constants and system information, so that R does not duplicate them.
#[extendr]
fn rust_get_engine_info() -> List {
    let lanes = InstructionSet::available().into_iter().map(|set| set.lanes() as i32);
    list!(
        statuses = Status::NAMES,
        moments = Moment::NAMES,
        weight_sums = WeightSum::NAMES,
        lanes = lanes.collect::<Vec<_>>(),
        cores = std::thread::available_parallelism().map_or(1, usize::from) as i32,
        process = std::process::id() as i32,
        rows = LIMITS.max_rows as i32,
        columns = LIMITS.max_columns as i32,
        responses = LIMITS.max_responses as i32,
        subsets = LIMITS.max_subsets as i32,
        max_recursive_lags = LIMITS.max_recursive_lags as i32
    )
}

extendr_module! {
    mod engine;
    fn rust_run_jobs;
    fn rust_validate_job;
    fn rust_fits_in_memory;
    fn rust_get_engine_info;
}
