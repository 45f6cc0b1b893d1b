//! Layers in int8. A tensor is rows of pixels of channels, and its zero is exact.

use tickscope::{AsOperand, Operand};

/// One copy of this serves every shape, which saves flash.
#[inline(never)]
fn operand(values: &[i8], shape: &[usize]) -> Operand {
    Operand::at(values.as_ptr(), shape)
}

/// A square image.
pub struct Tensor<const SIDE: usize, const CHANNELS: usize>(pub [[[i8; CHANNELS]; SIDE]; SIDE]);

impl<const SIDE: usize, const CHANNELS: usize> Tensor<SIDE, CHANNELS> {
    pub const ZERO: Self = Self([[[0; CHANNELS]; SIDE]; SIDE]);

    pub fn values(&self) -> &[i8] {
        self.0.as_flattened().as_flattened()
    }

    pub fn values_mut(&mut self) -> &mut [i8] {
        self.0.as_flattened_mut().as_flattened_mut()
    }
}

impl<const SIDE: usize, const CHANNELS: usize> AsOperand for Tensor<SIDE, CHANNELS> {
    fn as_operand(&self) -> Operand {
        operand(self.values(), &[SIDE, SIDE, CHANNELS])
    }
}

/// Weights, and what brings their sums back to int8: `sum * multiplier >> shift`, rounded.
pub struct Layer<const INPUTS: usize, const OUTPUTS: usize> {
    pub weights: [[i8; INPUTS]; OUTPUTS],
    pub bias: [i32; OUTPUTS],
    pub multiplier: i32,
    pub shift: u32,
}

impl<const INPUTS: usize, const OUTPUTS: usize> AsOperand for Layer<INPUTS, OUTPUTS> {
    fn as_operand(&self) -> Operand {
        operand(self.weights.as_flattened(), &[OUTPUTS, INPUTS])
    }
}

impl<const INPUTS: usize, const OUTPUTS: usize> Layer<INPUTS, OUTPUTS> {
    /// Each output is at least `lowest`, which for a ReLU is zero.
    pub fn apply(&self, inputs: &[i8], lowest: i8, outputs: &mut [i8]) {
        for ((output, weights), bias) in outputs.iter_mut().zip(&self.weights).zip(self.bias) {
            let products = inputs.iter().zip(weights).map(|(x, w)| i32::from(*x) * i32::from(*w));
            let scaled = (bias + products.sum::<i32>()) * self.multiplier + (1 << (self.shift - 1));
            *output = (scaled >> self.shift).clamp(lowest.into(), i8::MAX.into()) as i8;
        }
    }
}

/// A 3×3 convolution with zeros beyond the edges, and a ReLU.
pub fn convolve<const SIDE: usize, const FROM: usize, const TO: usize, const WINDOW: usize>(
    input: &Tensor<SIDE, FROM>,
    layer: &Layer<WINDOW, TO>,
    output: &mut Tensor<SIDE, TO>,
) {
    const { assert!(WINDOW == 9 * FROM) };
    for (y, row) in output.0.iter_mut().enumerate() {
        for (x, pixel) in row.iter_mut().enumerate() {
            let mut window = [[[0; FROM]; 3]; 3];
            for (dy, window_row) in window.iter_mut().enumerate() {
                for (dx, neighbour) in window_row.iter_mut().enumerate() {
                    let row = input.0.get((y + dy).wrapping_sub(1));
                    if let Some(channels) = row.and_then(|row| row.get((x + dx).wrapping_sub(1))) {
                        *neighbour = *channels;
                    }
                }
            }
            layer.apply(window.as_flattened().as_flattened(), 0, pixel);
        }
    }
}

/// Adds to `sum` a tensor of the same scale.
pub fn add(sum: &mut [i8], other: &[i8]) {
    sum.iter_mut().zip(other).for_each(|(sum, other)| *sum = sum.saturating_add(*other));
}

/// Keeps the largest of each 2×2 block.
pub fn max_pool<const SIDE: usize, const HALF: usize, const CHANNELS: usize>(
    input: &Tensor<SIDE, CHANNELS>,
    output: &mut Tensor<HALF, CHANNELS>,
) {
    const { assert!(SIDE == 2 * HALF) };
    for (row, [upper, lower]) in output.0.iter_mut().zip(input.0.as_chunks().0) {
        let blocks = upper.as_chunks().0.iter().zip(lower.as_chunks().0);
        for (pixel, ([a, b], [c, d])) in row.iter_mut().zip(blocks) {
            *pixel = core::array::from_fn(|channel| {
                a[channel].max(b[channel]).max(c[channel]).max(d[channel])
            });
        }
    }
}

/// An image that the network was not trained on, and what it must make of it.
pub struct Sample {
    pub scores: [i8; 10],
    pub image: [i8; 64],
}
