//! Grouped summaries of values in any order. A NaN is a missing value.

/// The count and sums of a group's non-missing values `x`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    /// The number of non-missing values.
    pub count: f64,
    /// `sum(x)`
    pub sum: f64,
    /// `sum(|x|)`
    pub magnitudes: f64,
    /// `sum(x^2)`
    pub squares: f64,
}

impl Total {
    fn add(&mut self, value: f64) {
        if !value.is_nan() {
            self.count += 1.0;
            self.sum += value;
            self.magnitudes += value.abs();
            self.squares += value * value;
        }
    }

    fn mean(self) -> f64 {
        self.sum / self.count
    }
}

/// The group of each value.
pub struct Groups<'a> {
    ids: &'a [i32],
    count: usize,
}

impl<'a> Groups<'a> {
    /// `None` unless every id is from 1 to `count`.
    pub fn new(ids: &'a [i32], count: usize) -> Option<Self> {
        let is_valid = |&id: &i32| (id as usize).wrapping_sub(1) < count;
        ids.iter().all(is_valid).then_some(Self { ids, count })
    }

    /// Calls `add` with each value's group, that group's state, and the value. A state is copied
    /// out for each run of its values, so that it can stay in registers.
    fn fold<T: Copy>(
        &self,
        values: impl IntoIterator<Item = f64>,
        initial: T,
        add: impl Fn(usize, &mut T, f64),
    ) -> Vec<T> {
        let mut states = vec![initial; self.count];
        let (mut current, mut state) = (0, initial);
        for (&id, value) in self.ids.iter().zip(values) {
            let group = id as usize - 1;
            if group != current {
                states[current] = state;
                (current, state) = (group, states[group]);
            }
            add(group, &mut state, value);
        }
        if let Some(last) = states.get_mut(current) {
            *last = state;
        }
        states
    }

    /// The totals of each group.
    pub fn totals(&self, values: impl IntoIterator<Item = f64>) -> Vec<Total> {
        self.fold(values, Total::default(), |_, total, value| total.add(value))
    }

    /// The mean of each group, which is NaN if it has no values.
    pub fn means(&self, values: impl IntoIterator<Item = f64>) -> Vec<f64> {
        self.totals(values).into_iter().map(Total::mean).collect()
    }

    /// The lag-1 autocorrelation within each group, as R's `acf()` defines it.
    pub fn autocorrelations(&self, values: &[f64]) -> Vec<f64> {
        let values = values.iter().copied();
        let means = self.means(values.clone());
        let initial = (f64::NAN, Total::default(), Total::default());
        let states = self.fold(values, initial, |group, (last, products, centred), value| {
            let value = value - means[group];
            products.add(value * *last);
            centred.add(value);
            *last = value;
        });
        let correlation = |(_, products, centred): (f64, Total, Total)| {
            let covariance = products.mean() * products.count / (products.count + 1.0);
            (covariance * centred.count / centred.squares).clamp(-1.0, 1.0)
        };
        states.into_iter().map(correlation).collect()
    }
}
