//! Exponential decay weights: `2^(-log2_decay * age)`.

use pulp::Simd;

use crate::simd::lanes::Lanes;

/// Weights for integer ages below this bound are read from a lookup table.
const TABLE_SIZE: usize = 1024;

/// Smaller weights are flushed to zero, which keeps subnormal numbers out of the kernel.
const MIN_WEIGHT: f64 = 1e-290;

pub(crate) struct Decay {
    log2_decay: f64,
    table: Vec<f64>,
}

impl Decay {
    /// Returns `None` if `log2_decay` is zero, which means no decay.
    pub fn new(log2_decay: f64, row_count: usize) -> Option<Self> {
        (log2_decay > 0.0).then(|| {
            let ages = 0..row_count.min(TABLE_SIZE);
            let table = ages.map(|age| compute_weight(log2_decay, age as f64)).collect();
            Self { log2_decay, table }
        })
    }

    #[inline(always)]
    pub fn weight_at(&self, age: f64) -> f64 {
        let index = age as u32;
        match self.table.get(index as usize) {
            Some(&weight) if f64::from(index) == age => weight,
            _ => compute_weight(self.log2_decay, age),
        }
    }

    #[inline(always)]
    pub fn weights<S: Simd>(&self, ages: Lanes<S>) -> Lanes<S> {
        let first = ages.as_slice()[0];
        if (!ages.equals(first)).any() {
            Lanes::from_fn(ages.simd(), |lane| self.weight_at(ages.as_slice()[lane]))
        } else {
            Lanes::splat(ages.simd(), self.weight_at(first))
        }
    }
}

fn compute_weight(log2_decay: f64, age: f64) -> f64 {
    // Only padding has a negative age.
    let weight = (-log2_decay * age.max(0.0)).exp2();
    if weight < MIN_WEIGHT {
        0.0
    } else {
        weight
    }
}
