//! Non-negative least squares by active sets, on the normal equations `gram · a = projection`.

use tickscope::profile;

use super::linear::{Singular, dot, transposed_times};
use crate::conditions::Matrix;
use crate::digi::{SAMPLES, Vector};

const MAX_ROUNDS: usize = 500;
const FIRST_THRESHOLD: f64 = 1e-11;
const ROUNDS_PER_THRESHOLD: usize = 50;

/// A solution, from which the next pass starts.
#[derive(Default)]
pub struct Nnls {
    pub amplitudes: Vector,
    /// The first `free` of these may move. All other amplitudes are held at zero.
    order: [usize; SAMPLES],
    free: usize,
    /// `L D Lᵀ` of the free part of `gram`. Freeing an amplitude only adds a row.
    lower: Matrix,
    inverse_pivots: Vector,
    /// `L⁻¹ projection`.
    forward: Vector,
    factored_rows: usize,
}

impl Nnls {
    #[profile(name = "nnls", domain = "step")]
    pub fn solve(&mut self, gram: &Matrix, projection: &Vector) -> Result<(), Singular> {
        self.factored_rows = 0;
        self.descend(gram, projection)?;

        let (mut threshold, mut previous) = (FIRST_THRESHOLD, None);
        for round in 1..=MAX_ROUNDS {
            let steepest = self.steepest_held(gram, projection);
            match steepest {
                Some((index, slope)) if slope >= threshold && steepest != previous => {
                    self.order[self.free] = index;
                    self.free += 1;
                }
                _ => break,
            }
            previous = steepest;
            self.descend(gram, projection)?;
            if round % ROUNDS_PER_THRESHOLD == 0 {
                threshold *= 10.0;
            }
        }
        Ok(())
    }

    /// The held amplitude whose rise would lower chi2 fastest, and how fast.
    fn steepest_held(&self, gram: &Matrix, projection: &Vector) -> Option<(usize, f64)> {
        let explained = transposed_times(gram, &self.amplitudes);
        // After a descent, the free amplitudes are exactly the positive ones.
        let held = (0..SAMPLES).filter(|index| self.amplitudes[*index] == 0.0);
        held.map(|index| (index, projection[index] - explained[index]))
            .reduce(|best, next| if next.1 > best.1 { next } else { best })
    }

    /// Moves to the minimum over the free amplitudes, holding each that reaches zero on the way.
    fn descend(&mut self, gram: &Matrix, projection: &Vector) -> Result<(), Singular> {
        loop {
            let minimum = self.free_minimum(gram, projection)?;
            let free = &self.order[..self.free];
            let step_to_zero = |at: usize| {
                let amplitude = self.amplitudes[free[at]];
                (at, if amplitude > 0.0 { amplitude / (amplitude - minimum[at]) } else { 0.0 })
            };
            let blocked = (0..free.len()).filter(|at| minimum[*at] <= 0.0).map(step_to_zero);
            let Some((at, step)) =
                blocked.reduce(|first, next| if next.1 < first.1 { next } else { first })
            else {
                free.iter().zip(minimum).for_each(|(index, value)| self.amplitudes[*index] = value);
                return Ok(());
            };
            for (index, value) in free.iter().zip(minimum) {
                self.amplitudes[*index] += step * (value - self.amplitudes[*index]);
            }
            self.amplitudes[free[at]] = 0.0;
            self.order.copy_within(at + 1..self.free, at);
            self.free -= 1;
            self.factored_rows = at;
        }
    }

    /// The minimum without bounds, in the order of `self.order`.
    fn free_minimum(&mut self, gram: &Matrix, projection: &Vector) -> Result<Vector, Singular> {
        for row in self.factored_rows..self.free {
            let index = self.order[row];
            let mut unscaled = [0.0; SAMPLES];
            for column in 0..row {
                unscaled[column] =
                    gram[index][self.order[column]] - dot(&unscaled[..column], &self.lower[column]);
                self.lower[row][column] = unscaled[column] * self.inverse_pivots[column];
            }
            let pivot = gram[index][index] - dot(&unscaled[..row], &self.lower[row]);
            if pivot.is_nan() || pivot <= 0.0 {
                return Err(Singular);
            }
            self.inverse_pivots[row] = pivot.recip();
            self.forward[row] = projection[index] - dot(&self.lower[row][..row], &self.forward);
        }
        self.factored_rows = self.free;

        let mut minimum: Vector =
            std::array::from_fn(|at| self.forward[at] * self.inverse_pivots[at]);
        for row in (1..self.free).rev() {
            let solved = minimum[row];
            minimum[..row]
                .iter_mut()
                .zip(&self.lower[row])
                .for_each(|(value, weight)| *value -= weight * solved);
        }
        Ok(minimum)
    }
}
