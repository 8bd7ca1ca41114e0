//! Month numbers, and calendar shifts of times by a shift object from R.

use extendr_api::prelude::*;
use rollfit_stats::{months_since_1970, Shift, Zone};

use crate::engine::with_pool;
use crate::failure::{to_r_result, Result};
use crate::job::read_series;
use crate::memory::allocate_uninitialised;
use crate::values::Value;

fn read_shift<'a>(shift: &Value<'a>) -> Result<Shift<'a>> {
    Ok(Shift {
        months: shift.field("months").number()? as i32,
        days: shift.field("days").number()?,
        elapsed: shift.field("elapsed").number()?,
        day: shift.field("day").number()?,
        keeps_month_end: shift.field("keeps_month_end").flag(),
        zone: Zone::new(shift.field("changes").doubles()?, shift.field("offsets").doubles()?)?,
    })
}

#[extendr]
fn rust_shift_times(times: Robj, shift: Robj) -> Robj {
    to_r_result(|| {
        let times = Value::new(&times, "times").doubles()?;
        let mut shift_fn = read_shift(&Value::new(&shift, "shift"))?.shift_fn();
        let mut shifted = allocate_uninitialised::<f64>(times.len())?;
        for (shifted, &time) in
            shifted.as_real_slice_mut().unwrap_or_default().iter_mut().zip(times)
        {
            *shifted = shift_fn(time);
        }
        Ok(shifted)
    })
}

/// For each time point, the zero-based index of the first point of its series after its shifted
/// time.
#[extendr]
fn rust_find_window_starts(times: Robj, shift: Robj, point_counts: Robj, control: Robj) -> Robj {
    to_r_result(|| {
        let times = Value::new(&times, "times").doubles()?;
        let shift = read_shift(&Value::new(&shift, "shift"))?;
        let series = read_series(&Value::new(&point_counts, "point_counts"), times.len())?;
        let mut starts = allocate_uninitialised::<i32>(times.len())?;
        let cells = starts.as_integer_slice_mut().unwrap_or_default();
        with_pool(&control, |pool| Ok(shift.window_starts(times, &series, cells, pool)?))?;
        Ok(starts)
    })
}

/// The month of each of `days`, both counted from the start of 1970.
#[extendr]
fn rust_compute_months(days: Robj) -> Robj {
    to_r_result(|| {
        let days = Value::new(&days, "days").doubles()?;
        let mut months = allocate_uninitialised::<f64>(days.len())?;
        months_since_1970(days, months.as_real_slice_mut().unwrap_or_default());
        Ok(months)
    })
}

extendr_module! {
    mod calendar;
    fn rust_compute_months;
    fn rust_shift_times;
    fn rust_find_window_starts;
}
