//! The network: three convolutions, one of them with a shortcut around it, and a dense layer.

use tickscope::{op, profile};

use crate::kernels::{Tensor, add, convolve, max_pool};
use crate::model::{CONV1, CONV2, CONV3, DENSE};

/// Room for every tensor.
pub struct Network {
    image: Tensor<8, 1>,
    edges: Tensor<8, 8>,
    strokes: Tensor<8, 8>,
    halved: Tensor<4, 8>,
    shapes: Tensor<4, 16>,
    features: Tensor<2, 16>,
    scores: [i8; 10],
}

#[profile]
impl Network {
    pub fn new() -> Self {
        Self {
            image: Tensor::ZERO,
            edges: Tensor::ZERO,
            strokes: Tensor::ZERO,
            halved: Tensor::ZERO,
            shapes: Tensor::ZERO,
            features: Tensor::ZERO,
            scores: [0; 10],
        }
    }

    /// How much `pixels` looks like each digit.
    pub fn infer(&mut self, pixels: &[i8; 64]) -> [i8; 10] {
        let Self { image, edges, strokes, halved, shapes, features, scores } = self;
        image.values_mut().copy_from_slice(pixels);
        op!(
            "CONV_2D",
            name = "conv1",
            inputs = [image, CONV1],
            output = edges,
            convolve(image, &CONV1, edges)
        );
        op!(
            "CONV_2D",
            name = "conv2",
            inputs = [edges, CONV2],
            output = strokes,
            convolve(edges, &CONV2, strokes)
        );
        op!(
            "ADD",
            name = "shortcut",
            inputs = [strokes, edges],
            output = strokes,
            add(strokes.values_mut(), edges.values())
        );
        op!(
            "MAX_POOL_2D",
            name = "pool1",
            inputs = [strokes],
            output = halved,
            max_pool(strokes, halved)
        );
        op!(
            "CONV_2D",
            name = "conv3",
            inputs = [halved, CONV3],
            output = shapes,
            convolve(halved, &CONV3, shapes)
        );
        op!(
            "MAX_POOL_2D",
            name = "pool2",
            inputs = [shapes],
            output = features,
            max_pool(shapes, features)
        );
        op!(
            "FULLY_CONNECTED",
            name = "dense",
            inputs = [features, DENSE],
            output = scores,
            DENSE.apply(features.values(), i8::MIN, scores)
        );
        *scores
    }
}
