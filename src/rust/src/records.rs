//! Long lists of small R objects that share their attributes.

use extendr_api::prelude::*;

use crate::failure::{to_r_result, Failure, Result};
use crate::memory::{catch_allocation_error, Sexp};
use crate::values::Value;

// extendr's wrappers would add every object to its protection table.
extern "C" {
    fn Rf_ScalarReal(value: f64) -> Sexp;
    fn Rf_shallow_duplicate(x: Sexp) -> Sexp;
    fn SET_VECTOR_ELT(list: Sexp, i: isize, value: Sexp) -> Sexp;
}

/// The values of one field, one for each record.
enum Field<'a> {
    Doubles(&'a [f64]),
    List(&'a [Robj]),
}

impl<'a> Field<'a> {
    fn read(column: &'a Robj, count: usize) -> Result<Self> {
        if column.len() != count {
            Err(Failure("fields"))
        } else if column.is_list() {
            Value::new(column, "fields").objects().map(Self::List)
        } else {
            Value::new(column, "fields").doubles().map(Self::Doubles)
        }
    }
}

/// Returns `count` copies of the list `pattern`, with its attributes, filled from `fields`.
#[extendr]
fn rust_records(pattern: Robj, fields: Robj, count: Robj) -> Robj {
    to_r_result(|| {
        let count = Value::new(&count, "count").count()?;
        let columns = Value::new(&fields, "fields").objects()?;
        if !pattern.is_list() || pattern.len() != columns.len() || columns.is_empty() {
            return Err(Failure("pattern"));
        }
        let fields = columns.iter().map(|column| Field::read(column, count));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let records = catch_allocation_error(count, || Robj::from(List::new(count)))?;
        // SAFETY: every index is in bounds, as checked above. Each new object is stored in a
        // protected one before the next allocation.
        catch_allocation_error(count, || unsafe {
            for i in 0..count {
                let record = Rf_shallow_duplicate(pattern.get().cast());
                SET_VECTOR_ELT(records.get().cast(), i as isize, record);
                for (j, field) in (0..).zip(&fields) {
                    let value = match field {
                        Field::Doubles(values) => Rf_ScalarReal(values[i]),
                        Field::List(list) => list[i].get().cast(),
                    };
                    SET_VECTOR_ELT(record, j, value);
                }
            }
        })?;
        Ok(records)
    })
}

extendr_module! {
    mod records;
    fn rust_records;
}
