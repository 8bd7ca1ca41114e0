//! Moving and cumulative sums of a series.

/// A sum with its accumulated rounding error.
#[derive(Clone, Copy, Debug, Default)]
struct CompensatedSum {
    rounded: f64,
    error: f64,
}

impl CompensatedSum {
    /// Knuth's two-sum.
    fn add_value(self, value: f64) -> Self {
        let rounded = self.rounded + value;
        let added = rounded - self.rounded;
        let rounding_error = (self.rounded - (rounded - added)) + (value - added);
        Self { rounded, error: self.error + rounding_error }
    }

    fn merge(self, other: Self) -> Self {
        Self { error: self.error + other.error, ..self }.add_value(other.rounded)
    }

    fn value(self) -> f64 {
        if self.rounded.is_finite() {
            self.rounded + self.error
        } else {
            self.rounded
        }
    }
}

/// Calls `write_sum(row, sum)` in order for each row that ends a complete `window` of `values`.
///
/// The series is split into blocks of length `window` from its start, which is `preceding_count`
/// rows before `values`. A window is a suffix of one block and a prefix of the next, so its sum
/// reads no value outside it and does not depend on where `values` begins or ends.
pub fn compute_moving_sums(
    values: &[f64],
    window: usize,
    preceding_count: usize,
    mut write_sum: impl FnMut(usize, f64),
) {
    if window == 0 || window > values.len() {
        return;
    }
    let (first, rest) = values.split_at(window - preceding_count % window);
    // The sums of the last 0, 1, 2, ... values of the previous block.
    let mut suffix_sums = vec![CompensatedSum::default(); window];
    let (mut row, mut index) = (0, preceding_count % window);
    for block in std::iter::once(first).chain(rest.chunks(window)) {
        let mut prefix_sum = CompensatedSum::default();
        for (&value, suffix_sum) in block.iter().zip(suffix_sums[..window - index].iter().rev()) {
            prefix_sum = prefix_sum.add_value(value);
            if row + 1 >= window {
                write_sum(row, prefix_sum.merge(*suffix_sum).value());
            }
            row += 1;
        }
        let mut sum = CompensatedSum::default();
        for (suffix_sum, &value) in suffix_sums[1..].iter_mut().zip(block.iter().rev()) {
            sum = sum.add_value(value);
            *suffix_sum = sum;
        }
        index = 0;
    }
}

/// The running sum and count of the non-missing values.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunningTotal {
    sum: CompensatedSum,
    count: f64,
}

impl RunningTotal {
    /// Adds a value, unless it is missing.
    pub fn add(&mut self, value: f64) {
        if !value.is_nan() {
            *self = Self { sum: self.sum.add_value(value), count: self.count + 1.0 };
        }
    }

    /// The sum, which is zero if there are no values.
    pub fn sum(&self) -> f64 {
        self.sum.value()
    }

    /// The number of values.
    pub fn count(&self) -> f64 {
        self.count
    }
}

/// The stored form: the rounded sum, its error and the count.
impl From<RunningTotal> for [f64; 3] {
    fn from(total: RunningTotal) -> Self {
        [total.sum.rounded, total.sum.error, total.count]
    }
}

impl From<[f64; 3]> for RunningTotal {
    fn from([rounded, error, count]: [f64; 3]) -> Self {
        Self { sum: CompensatedSum { rounded, error }, count }
    }
}
