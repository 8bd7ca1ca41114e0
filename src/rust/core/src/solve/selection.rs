//! Methods of term selection at each origin.

use pulp::Simd;

use crate::linalg::factor::Shape;
use crate::solve::lasso::selector::{Lambda, Lasso};
use crate::solve::selector::TermSelector;
use crate::solve::subsets::{SubsetSearch, Subsets};
use crate::spec::data::Data;
use crate::spec::error::{require, InvalidInput};

/// How each response's terms are selected at each origin. An excluded term has coefficient zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Selection {
    /// Every term is included.
    #[default]
    All,
    /// Best-subset selection over some optional terms.
    Subsets(Subsets),
    /// The lasso's nonzero terms, with its coefficients.
    Lasso(Lambda),
}

impl Selection {
    pub(crate) fn validate(&self, data: &Data, ridge: f64) -> Result<(), InvalidInput> {
        match self {
            Self::All => Ok(()),
            Self::Subsets(subsets) => require(ridge == 0.0, "ridge").and(subsets.validate(data)),
            Self::Lasso(lambda) => {
                let is_penalty = match lambda {
                    Lambda::Fixed(value) => (0.0..f64::INFINITY).contains(value),
                    Lambda::Best(_) => true,
                };
                require(is_penalty && (data.intercept || data.keeps_sums), "lasso")
            }
        }
    }

    /// Estimates the number of elements that selection updates per response and origin.
    pub(crate) fn estimate_work(&self, term_count: usize) -> usize {
        match self {
            Self::All => 0,
            Self::Subsets(subsets) => term_count.pow(3) / 3 + 32 * subsets.combination_count(),
            Self::Lasso(_) => 8 * term_count.pow(3),
        }
    }

    /// Creates the selector for states of this `shape`, whose first `term_count` columns are
    /// regressors.
    pub(crate) fn selector<'a, S: Simd>(
        &'a self,
        simd: S,
        shape: Shape,
        term_count: usize,
        ridge: f64,
    ) -> Option<Box<dyn TermSelector<S> + 'a>> {
        match self {
            Self::All => None,
            Self::Lasso(lambda) => {
                Some(Box::new(Lasso::new(simd, *lambda, shape, term_count, ridge)))
            }
            Self::Subsets(subsets) => {
                Some(Box::new(SubsetSearch::new(simd, subsets, shape, term_count)))
            }
        }
    }
}
