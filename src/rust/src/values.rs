//! Reading the arguments of a call.

use std::cell::OnceCell;

use extendr_api::prelude::*;

use crate::failure::{Failure, Result};
use crate::memory::{elements, Element};

thread_local! {
    static NULL: &'static Robj = Box::leak(Box::default());
}

/// An R value inside an argument of the current call, which keeps it alive for `'a`. It is
/// borrowed, since protecting every field of a job would take longer than running a small job.
pub struct Value<'a> {
    object: &'a Robj,
    name: &'static str,
    field_names: OnceCell<Vec<&'a str>>,
}

impl<'a> Value<'a> {
    pub fn new(object: &'a Robj, name: &'static str) -> Self {
        Self { object, name, field_names: OnceCell::new() }
    }

    pub fn malformed(&self) -> Failure {
        Failure(self.name)
    }

    pub fn is_null(&self) -> bool {
        self.object.is_null()
    }

    pub fn is_list(&self) -> bool {
        self.object.is_list()
    }

    /// The list element `name`, or `NULL` if it is absent.
    pub fn field(&self, name: &'static str) -> Self {
        let element = self.slice::<Robj>().ok().and_then(|elements| {
            let names = || self.object.names().into_iter().flatten().collect();
            elements.get(
                self.field_names
                    .get_or_init(names)
                    .iter()
                    .position(|&field_name| field_name == name)?,
            )
        });
        Self::new(element.unwrap_or_else(|| NULL.with(|null| *null)), name)
    }

    /// The elements of a list. `NULL` has none.
    pub fn elements(&self) -> Result<Vec<Self>> {
        let elements = self.optional(Self::slice::<Robj>)?.unwrap_or_default();
        Ok(elements.iter().map(|element| Self::new(element, self.name)).collect())
    }

    /// Applies `read` to the value, or returns `None` if it is `NULL`.
    pub fn optional<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Option<T>> {
        (!self.is_null()).then(|| read(self)).transpose()
    }

    fn slice<T: Element>(&self) -> Result<&'a [T]> {
        // SAFETY: the argument that contains the vector outlives the slice.
        unsafe { elements(self.object) }.ok_or(self.malformed())?
    }

    pub fn doubles(&self) -> Result<&'a [f64]> {
        self.slice()
    }

    pub fn objects(&self) -> Result<&'a [Robj]> {
        self.slice()
    }

    pub fn integers(&self) -> Result<&'a [i32]> {
        self.slice()
    }

    /// Calls the value as a function of `number`, and returns whether it gave `TRUE`. extendr
    /// evaluates it at top level, so an R interrupt or error cannot `longjmp` over Rust's frames.
    pub fn call_predicate(&self, number: f64) -> bool {
        self.object.call(pairlist!(number)).is_ok_and(|result| result.as_bool() == Some(true))
    }

    /// The number of rows of a matrix. A vector is one column.
    pub fn height(&self) -> usize {
        if self.object.is_matrix() {
            self.object.nrows()
        } else {
            self.object.len()
        }
    }

    /// The number of columns of a matrix. A vector is one column.
    pub fn width(&self) -> usize {
        if self.object.is_matrix() {
            self.object.ncols()
        } else {
            1
        }
    }

    pub fn number(&self) -> Result<f64> {
        self.object.as_real().or(self.object.as_integer().map(f64::from)).ok_or(self.malformed())
    }

    pub fn count(&self) -> Result<usize> {
        let number = self.number()?;
        (number >= 0.0).then_some(number as usize).ok_or(self.malformed())
    }

    pub fn counts(&self) -> Result<Vec<usize>> {
        let count = |&value| usize::try_from(value).map_err(|_| self.malformed());
        self.integers()?.iter().map(count).collect()
    }

    /// Whether the value is `TRUE`. `NULL` gives false.
    pub fn flag(&self) -> bool {
        self.object.as_bool() == Some(true)
    }

    pub fn text(&self) -> Result<&str> {
        self.object.as_str().ok_or(self.malformed())
    }

    pub fn names<T>(&self, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
        let names = self.object.as_str_iter().ok_or(self.malformed())?;
        names.map(|name| parse(name).ok_or(self.malformed())).collect()
    }
}
