//! Order statistics of a growing subset of values that are all given in advance.

const WORD_BITS: usize = u64::BITS as usize;

/// Each value has one bit, at its position in sorted order. A Fenwick tree counts the set bits per
/// word, which keeps the tree small enough to stay in cache.
pub(crate) struct OrderStatistics {
    sorted: Vec<f64>,
    positions: Vec<usize>,
    bits: Vec<u64>,
    tree: Vec<usize>,
    len: usize,
}

impl OrderStatistics {
    /// An empty subset of `values`.
    pub fn new(values: impl Iterator<Item = f64>) -> Self {
        let mut pairs: Vec<(i64, usize)> =
            values.map(|x| to_sort_key(x.to_bits() as i64)).zip(0..).collect();
        pairs.sort_unstable_by_key(|pair| pair.0);
        let mut positions = vec![0; pairs.len()];
        for (position, &(_, index)) in pairs.iter().enumerate() {
            positions[index] = position;
        }
        let words = pairs.len().div_ceil(WORD_BITS).next_power_of_two();
        let sorted =
            pairs.into_iter().map(|(key, _)| f64::from_bits(to_sort_key(key) as u64)).collect();
        Self { sorted, positions, bits: vec![0; words], tree: vec![0; words], len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Inserts element `index` of the original values, which must not be in the subset yet.
    pub fn insert(&mut self, index: usize) {
        let position = self.positions[index];
        self.bits[position / WORD_BITS] |= 1 << (position % WORD_BITS);
        self.len += 1;
        let mut node = position / WORD_BITS;
        while node < self.tree.len() {
            self.tree[node] += 1;
            node |= node + 1;
        }
    }

    /// The member with zero-based `rank`, which must be less than `len()`.
    pub fn get(&self, mut rank: usize) -> f64 {
        let (mut word, mut span) = (0, self.tree.len() / 2);
        while span > 0 {
            let left_count = self.tree[word + span - 1];
            let goes_right = usize::from(left_count <= rank);
            (word, rank) = (word + goes_right * span, rank - goes_right * left_count);
            span /= 2;
        }
        let bits = (0..rank).fold(self.bits[word], |bits, _| bits & (bits - 1));
        self.sorted[word * WORD_BITS + bits.trailing_zeros() as usize]
    }
}

/// Maps the bits of a double to an integer with the same ordering. The map is its own inverse.
fn to_sort_key(bits: i64) -> i64 {
    if bits < 0 {
        bits ^ i64::MAX
    } else {
        bits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_equal_sorting_across_word_boundaries() {
        let mut rng = fastrand::Rng::with_seed(1);
        for size in [1, 2, 63, 64, 65, 128, 129, 300] {
            let mut values: Vec<f64> = (0..size).map(|_| rng.i32(-50..50).into()).collect();
            values[size / 2] = f64::NEG_INFINITY;
            let mut order_statistics = OrderStatistics::new(values.iter().copied());
            for index in 0..size {
                order_statistics.insert(index);
                let mut sorted = values[..=index].to_vec();
                sorted.sort_by(f64::total_cmp);
                assert_eq!(
                    (0..order_statistics.len())
                        .map(|k| order_statistics.get(k))
                        .collect::<Vec<_>>(),
                    sorted
                );
            }
        }
    }
}
