//! Polynomials that are orthogonal over a sample, as in R's `poly()`.

/// The three-term recurrence `p[k + 1] = (x - alpha[k]) p[k] - norm2[k + 1] / norm2[k] p[k - 1]`.
#[derive(Clone, Copy, Debug)]
pub struct Polynomials<'a> {
    /// One value per degree, from degree 1.
    pub alpha: &'a [f64],
    /// A one, and then the sum of squares of each polynomial from degree 0.
    pub norm2: &'a [f64],
}

impl Polynomials<'_> {
    /// Writes the normalised polynomial of degree `k + 1` at `x` to `columns[k]`.
    pub fn evaluate(&self, x: &[f64], columns: &mut [&mut [f64]]) {
        const BLOCK_SIZE: usize = 256;
        for (block, x) in x.chunks(BLOCK_SIZE).enumerate() {
            let (mut previous, mut values) = ([0.0; BLOCK_SIZE], [1.0; BLOCK_SIZE]);
            let steps = self.alpha.iter().zip(self.norm2.windows(3));
            for (column, (&alpha, norm2)) in columns.iter_mut().zip(steps) {
                raise_degree(x, alpha, norm2[1] / norm2[0], &mut previous, &mut values);
                let norm = norm2[2].sqrt();
                for (cell, value) in column[block * BLOCK_SIZE..].iter_mut().zip(&values[..x.len()])
                {
                    *cell = value / norm;
                }
            }
        }
    }
}

/// One step of the recurrence: `(previous, values) = (values, (x - alpha) values - beta previous)`.
fn raise_degree(x: &[f64], alpha: f64, beta: f64, previous: &mut [f64], values: &mut [f64]) {
    for ((x, previous), value) in x.iter().zip(previous).zip(values) {
        (*previous, *value) = (*value, (x - alpha) * *value - beta * *previous);
    }
}

/// Computes `alpha` and `norm2` of [`Polynomials`] for the sample `x` by Stieltjes's procedure.
/// Returns false if they are inaccurate, which happens when `x` is close to having too few distinct
/// values.
pub fn fit_polynomials(mut x: Vec<f64>, alpha: &mut [f64], norm2: &mut [f64]) -> bool {
    /// The minimum of `norm2 / (n max(x^2)^degree)` for centred `x`. Rounding error grows as it
    /// falls.
    const MIN_NORM_RATIO: f64 = 1e-12;
    let count = x.len() as f64;
    let mean = x.iter().sum::<f64>() / count;
    x.iter_mut().for_each(|x| *x -= mean);
    let max_square = x.iter().fold(0.0, |max_square, x| f64::max(max_square, x * x));
    let (mut previous, mut values) = (vec![0.0; x.len()], vec![1.0; x.len()]);
    let mut min_norm2 = MIN_NORM_RATIO * count;
    norm2[..2].copy_from_slice(&[1.0, count]);
    for (k, alpha) in alpha.iter_mut().enumerate() {
        let centre = x.iter().zip(&values).map(|(x, p)| x * p * p).sum::<f64>() / norm2[k + 1];
        raise_degree(&x, centre, norm2[k + 1] / norm2[k], &mut previous, &mut values);
        (*alpha, norm2[k + 2]) = (mean + centre, values.iter().map(|p| p * p).sum());
        min_norm2 *= max_square;
        if !(norm2[k + 2].is_normal() && norm2[k + 2] > min_norm2) {
            return false;
        }
    }
    true
}
