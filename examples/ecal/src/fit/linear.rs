//! Linear algebra at the one size that the fit needs, so that every loop has constant bounds.

use crate::conditions::Matrix;
use crate::digi::{SAMPLES, Vector};

/// A matrix that should be positive definite is not.
#[derive(Debug)]
pub struct Singular;

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b)
}

#[inline(always)]
pub fn add_scaled(sum: &mut [f64], scale: f64, vector: &[f64]) {
    sum.iter_mut().zip(vector).for_each(|(sum, element)| *sum += scale * element);
}

/// The lower triangle `L` for which `L Lᵀ` is `matrix`.
pub fn cholesky(matrix: &Matrix) -> Result<Matrix, Singular> {
    let mut lower = [[0.0; SAMPLES]; SAMPLES];
    for column in 0..SAMPLES {
        let pivot = matrix[column][column] - dot(&lower[column][..column], &lower[column]);
        if pivot.is_nan() || pivot <= 0.0 {
            return Err(Singular);
        }
        lower[column][column] = pivot.sqrt();
        let inverse = lower[column][column].recip();
        for row in column + 1..SAMPLES {
            lower[row][column] =
                (matrix[row][column] - dot(&lower[row][..column], &lower[column])) * inverse;
        }
    }
    Ok(lower)
}

/// `L⁻¹ matrix` and `L⁻¹ vector`.
pub fn solve_lower(lower: &Matrix, mut matrix: Matrix, mut vector: Vector) -> (Matrix, Vector) {
    for row in 0..SAMPLES {
        let mut sum = matrix[row];
        for (weight, solved) in lower[row][..row].iter().zip(&matrix) {
            add_scaled(&mut sum, -weight, solved);
        }
        let inverse = lower[row][row].recip();
        matrix[row] = sum.map(|element| element * inverse);
        vector[row] = (vector[row] - dot(&lower[row][..row], &vector)) * inverse;
    }
    (matrix, vector)
}

/// `matrixᵀ vector`.
#[inline(always)]
pub fn transposed_times(matrix: &Matrix, vector: &Vector) -> Vector {
    let mut sum = [0.0; SAMPLES];
    matrix.iter().zip(vector).for_each(|(row, weight)| add_scaled(&mut sum, *weight, row));
    sum
}
