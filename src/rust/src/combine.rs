//! Forecast combination.

use extendr_api::prelude::*;
use rollfit_stats::{Combination, Combined, Member, Weighting};

use crate::engine::with_pool;
use crate::failure::{to_r_result, Result};
use crate::forecast_index::read_forecast_index;
use crate::memory::allocate_uninitialised;
use crate::values::Value;

fn read_member<'a>(member: &Value<'a>) -> Result<Member<'a>> {
    Ok(Member {
        mean: member.field("mean").doubles()?,
        sd: member.field("sd").optional(Value::doubles)?.unwrap_or_default(),
        status: member.field("status").optional(Value::integers)?.unwrap_or_default(),
    })
}

fn read_weighting(method: &Value) -> Result<Weighting> {
    match method.text()? {
        "mean" => Ok(Weighting::Mean),
        "median" => Ok(Weighting::Median),
        "inverse_mse" => Ok(Weighting::InverseMse),
        "best" => Ok(Weighting::Best),
        "stack" => Ok(Weighting::Stack),
        _ => Err(method.malformed()),
    }
}

/// Returns the combined `mean`, `sd` and `status` if the members have them, and `weights` if
/// requested.
#[extendr]
fn rust_combine_forecasts(job: Robj, control: Robj) -> Robj {
    to_r_result(|| {
        let job = Value::new(&job, "job");
        let times = read_forecast_index(&job.field("times"))?;
        let members = job.field("members").elements()?;
        let members = members.iter().map(read_member).collect::<Result<Vec<_>>>()?;
        let first = members.first().ok_or(job.malformed())?;
        let combination = Combination {
            times: &times,
            actual: job.field("actual").doubles()?,
            members: &members,
            weighting: read_weighting(&job.field("method"))?,
            half_life: job.field("half_life").number()?,
            missing: f64::na(),
        };
        let weights_per_row = if job.field("weights").flag() { members.len() } else { 0 };
        let mut mean = allocate_uninitialised::<f64>(times.row_count())?;
        let mut sd = allocate_uninitialised::<f64>(first.sd.len())?;
        let mut status = allocate_uninitialised::<i32>(first.status.len())?;
        let mut weights = allocate_uninitialised::<f64>(times.row_count() * weights_per_row)?;
        let combined = Combined {
            mean: mean.as_real_slice_mut().unwrap_or_default(),
            sd: sd.as_real_slice_mut().unwrap_or_default(),
            status: status.as_integer_slice_mut().unwrap_or_default(),
            weights: weights.as_real_slice_mut().unwrap_or_default(),
        };
        combination.check(&combined)?;
        with_pool(&control, |pool| Ok(combination.run(combined, pool)?))?;
        Ok(list!(mean = mean, sd = sd, status = status, weights = weights))
    })
}

extendr_module! {
    mod combine;
    fn rust_combine_forecasts;
}
