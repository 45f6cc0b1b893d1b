//! A Llama network in `f32`, with one `op!` for each operator.

use std::path::Path;

use arrayvec::ArrayString;
use candle_core::{DType, Device, Error, Result, Tensor};
use candle_nn::{VarBuilder, ops, rotary_emb};
use serde::Deserialize;
use tickscope::{Operand, op, profile};

/// What this program needs of a model's `config.json`.
#[derive(Debug, Deserialize)]
pub struct Config {
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: usize,
    pub max_position_embeddings: usize,
    rms_norm_eps: f32,
    rope_theta: f32,
    tie_word_embeddings: bool,
    pub eos_token_id: u32,
}

/// A tensor is known by its storage, which its views and reshapes share.
pub fn describe(tensor: &Tensor) -> Operand {
    let (storage, _) = tensor.storage_and_layout();
    Operand::new(std::ptr::from_ref(&*storage).addr() as u64, tensor.dims())
}

/// What one layer has computed for the tokens so far, as `[1, heads, tokens, size]`.
#[derive(Clone, Default)]
pub struct Cache {
    keys: Option<Tensor>,
    values: Option<Tensor>,
}

/// What every layer needs to know of the tokens of one step.
struct Step {
    cos: Tensor,
    sin: Tensor,
    /// Hides later tokens from earlier ones; a single token needs none.
    mask: Option<Tensor>,
}

struct Layer {
    /// The end of its operators' names, such as `-12`.
    suffix: ArrayString<8>,
    norms: [Tensor; 2],
    /// Queries, keys, values and output.
    attention: [Tensor; 4],
    /// Gate, up and down.
    feed_forward: [Tensor; 3],
}

impl Layer {
    fn load(number: usize, weights: &VarBuilder<'_>) -> Result<Self> {
        let get =
            |name: &str| weights.get_unchecked(&format!("model.layers.{number}.{name}.weight"));
        let (attention, mlp) = (
            |name| get(&format!("self_attn.{name}_proj")),
            |name| get(&format!("mlp.{name}_proj")),
        );
        Ok(Self {
            suffix: ArrayString::try_from(format_args!("-{number}")).map_err(Error::wrap)?,
            norms: [get("input_layernorm")?, get("post_attention_layernorm")?],
            attention: [attention("q")?, attention("k")?, attention("v")?, attention("o")?],
            feed_forward: [mlp("gate")?, mlp("up")?, mlp("down")?],
        })
    }

    /// Such as `gate-12`. `format_args!` would be simpler, but the weights push its code out of the
    /// caches between operators, and it then costs almost as much as recording them.
    #[inline]
    fn name(&self, stem: &str) -> ArrayString<32> {
        let mut name = ArrayString::new();
        name.push_str(stem);
        name.push_str(&self.suffix);
        name
    }

    #[profile(
        op = "MUL_MAT",
        name = self.name(stem).as_str(),
        with = describe,
        inputs = [weight, x],
        bytes = 4 * weight.elem_count(),
        flops = 2 * weight.elem_count() * x.dims()[0],
    )]
    fn linear(&self, stem: &str, weight: &Tensor, x: &Tensor) -> Result<Tensor> {
        x.matmul(&weight.t()?)
    }

    #[profile(op = "ADD", name = self.name(stem).as_str(), with = describe, inputs = [x, residual])]
    fn add(&self, stem: &str, x: &Tensor, residual: &Tensor) -> Result<Tensor> {
        x + residual
    }

    #[profile(op = "RMS_NORM", name = self.name(stem).as_str(), with = describe, inputs = [x, weight])]
    fn norm(&self, stem: &str, x: &Tensor, weight: &Tensor, config: &Config) -> Result<Tensor> {
        ops::rms_norm(x, weight, config.rms_norm_eps)
    }

    #[profile(op = "ROPE", name = self.name(stem).as_str(), with = describe, inputs = [x, &step.cos, &step.sin])]
    fn rotate(&self, stem: &str, x: &Tensor, step: &Step) -> Result<Tensor> {
        rotary_emb::rope(&x.contiguous()?, &step.cos, &step.sin)
    }

    fn remember(&self, stem: &str, cache: &mut Option<Tensor>, new: &Tensor) -> Result<Tensor> {
        let parts: Vec<_> = cache.iter().chain([new]).collect();
        let all = op!(
            "CONCAT",
            name = self.name(stem).as_str(),
            with = describe,
            inputs = &parts,
            Tensor::cat(&parts, 2)?.contiguous()?
        );
        Ok(cache.insert(all).clone())
    }

    fn attend(
        &self,
        x: &Tensor,
        step: &Step,
        cache: &mut Cache,
        config: &Config,
    ) -> Result<Tensor> {
        let ([q, k, v, out], tokens) = (&self.attention, x.dim(0)?);
        let (heads, groups) = (config.num_attention_heads, config.num_key_value_heads);
        let size = config.hidden_size / heads;
        // Views, which need no operator of their own.
        let by_head = |x: Tensor| x.reshape((1, tokens, (), size))?.transpose(1, 2);
        let q = self.rotate("q_rope", &by_head(self.linear("q", q, x)?)?, step)?;
        let k = self.rotate("k_rope", &by_head(self.linear("k", k, x)?)?, step)?;
        let k = self.remember("k_cache", &mut cache.keys, &k)?;
        let v = self.remember("v_cache", &mut cache.values, &by_head(self.linear("v", v, x)?)?)?;

        // The heads that share their keys are multiplied with them together.
        let q = q.reshape((1, groups, (), size))?;
        let scores = op!(
            "MUL_MAT",
            name = self.name("scores").as_str(),
            with = describe,
            inputs = [&q, &k],
            q.matmul(&k.t()?)?
        );
        let scores = scores.reshape((heads, tokens, ()))?;
        let inputs = [&scores].into_iter().chain(&step.mask);
        let shares = op!(
            "SOFT_MAX",
            name = self.name("shares").as_str(),
            with = describe,
            inputs = inputs,
            {
                let scaled = (&scores / (size as f64).sqrt())?;
                ops::softmax_last_dim(
                    &step
                        .mask
                        .as_ref()
                        .map_or(Ok(scaled.clone()), |mask| scaled.broadcast_add(mask))?,
                )?
            }
        );
        let shares = shares.reshape((1, groups, heads / groups * tokens, ()))?;
        let mixed = op!(
            "MUL_MAT",
            name = self.name("mixed").as_str(),
            with = describe,
            inputs = [&shares, &v],
            {
                shares
                    .matmul(&v)?
                    .reshape((heads, tokens, size))?
                    .transpose(0, 1)?
                    .reshape((tokens, ()))?
            }
        );
        self.linear("attn_out", out, &mixed)
    }

    fn forward(
        &self,
        x: &Tensor,
        step: &Step,
        cache: &mut Cache,
        config: &Config,
    ) -> Result<Tensor> {
        let [gate, up, down] = &self.feed_forward;
        let attended =
            self.attend(&self.norm("attn_norm", x, &self.norms[0], config)?, step, cache, config)?;
        let x = self.add("ffn_in", &attended, x)?;
        let normed = self.norm("ffn_norm", &x, &self.norms[1], config)?;
        let (gate, up) = (self.linear("gate", gate, &normed)?, self.linear("up", up, &normed)?);
        let gated = op!(
            "SWIGLU",
            name = self.name("gated").as_str(),
            with = describe,
            inputs = [&gate, &up],
            (gate.silu()? * &up)?
        );
        self.add("out", &self.linear("down", down, &gated)?, &x)
    }
}

pub struct Model {
    pub config: Config,
    embedding: Tensor,
    layers: Vec<Layer>,
    norm: Tensor,
    head: Tensor,
    /// For each position and pair of channels.
    cos: Tensor,
    sin: Tensor,
}

impl Model {
    #[profile]
    pub fn load(config: Config, weights: &Path) -> Result<Self> {
        let weights = VarBuilder::from_buffered_safetensors(
            std::fs::read(weights)?,
            DType::F32,
            &Device::Cpu,
        )?;
        let embedding = weights.get_unchecked("model.embed_tokens.weight")?;
        let (positions, pairs) =
            (config.max_position_embeddings, config.hidden_size / config.num_attention_heads / 2);
        let angle = |index: usize| {
            (index / pairs) as f32 / config.rope_theta.powf((index % pairs) as f32 / pairs as f32)
        };
        let angles = Tensor::from_iter((0..positions * pairs).map(angle), &Device::Cpu)?
            .reshape((positions, pairs))?;
        Ok(Self {
            layers: (0..config.num_hidden_layers)
                .map(|number| Layer::load(number, &weights))
                .collect::<Result<_>>()?,
            norm: weights.get_unchecked("model.norm.weight")?,
            head: if config.tie_word_embeddings {
                embedding.clone()
            } else {
                weights.get_unchecked("lm_head.weight")?
            },
            cos: angles.cos()?,
            sin: angles.sin()?,
            embedding,
            config,
        })
    }

    pub fn empty_caches(&self) -> Vec<Cache> {
        self.layers.iter().map(|_| Cache::default()).collect()
    }

    /// The likeliest token after `new`, which follow the `seen` tokens that `caches` hold.
    pub fn next_token(&self, new: &[u32], seen: usize, caches: &mut [Cache]) -> Result<u32> {
        let (count, all) = (new.len(), seen + new.len());
        let hidden =
            |index: usize| if index % all > seen + index / all { f32::NEG_INFINITY } else { 0.0 };
        let mask =
            || Tensor::from_iter((0..count * all).map(hidden), &Device::Cpu)?.reshape((count, all));
        let (cos, sin) = (self.cos.narrow(0, seen, count)?, self.sin.narrow(0, seen, count)?);
        let (step, ids) = (
            Step { cos, sin, mask: (count > 1).then(mask).transpose()? },
            Tensor::new(new, &Device::Cpu)?,
        );

        let (table, head) = (&self.embedding, &self.head);
        let mut x = op!(
            "GET_ROWS",
            name = "embedding",
            with = describe,
            inputs = [table, &ids],
            table.index_select(&ids, 0)?
        );
        for (layer, cache) in self.layers.iter().zip(caches) {
            x = layer.forward(&x, &step, cache, &self.config)?;
        }
        let (x, eps) = (x.narrow(0, count - 1, 1)?, self.config.rms_norm_eps);
        let x = op!(
            "RMS_NORM",
            name = "norm",
            with = describe,
            inputs = [&x, &self.norm],
            ops::rms_norm(&x, &self.norm, eps)?
        );
        let logits = op!(
            "MUL_MAT",
            name = "logits",
            with = describe,
            inputs = [head, &x],
            x.matmul(&head.t()?)?
        );
        logits.flatten_all()?.argmax(0)?.to_scalar()
    }
}
