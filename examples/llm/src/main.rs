//! Answers a prompt with a small language model, with a frame for each token.
//!
//! `TICKSCOPE=trace.json,table,graph.svg` leaves a timeline, a table and the graph of the last step.

mod estimate;
mod model;
mod overhead;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use tickscope::frame;
use tokenizers::Tokenizer;

use model::Model;

/// Answers a prompt with a Llama model that takes ChatML.
#[derive(Parser)]
struct Arguments {
    #[arg(default_value = "What is the capital of France?")]
    prompt: String,
    /// A model's name on the Hugging Face Hub, or a folder with its config.json, tokenizer.json and
    /// model.safetensors
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    /// The most tokens to generate
    #[arg(long, default_value_t = 32)]
    tokens: usize,
    /// Measure the cost of profiling over this many pairs of steps, and generate nothing
    #[arg(long, value_name = "PAIRS", value_parser = clap::value_parser!(u32).range(30..))]
    overhead: Option<u32>,
}

/// One of a model's files, which is downloaded if it is not in the cache.
fn file(model: &str, name: &str) -> Result<PathBuf> {
    let fetch = || {
        if Path::new(model).is_dir() {
            return Ok(Path::new(model).join(name).canonicalize()?);
        }
        let parts = model.split_once('/').filter(|(owner, name)| {
            !owner.is_empty() && !owner.starts_with('.') && !name.contains('/')
        });
        let (owner, repository) =
            parts.context("it is neither a folder nor a name like OWNER/MODEL")?;
        anyhow::Ok(
            hf_hub::HFClientSync::new()?
                .model(owner, repository)
                .download_file()
                .filename(name)
                .send()?,
        )
    };
    fetch().with_context(|| format!("cannot get {name} of {model}"))
}

fn generate(model: &Model, prompt: &[u32], limit: usize) -> Result<Vec<u32>> {
    let (mut tokens, mut seen, mut caches) = (prompt.to_vec(), 0, model.empty_caches());
    while tokens.len() - prompt.len() < limit && tokens.len() < model.config.max_position_embeddings
    {
        frame!("token");
        let next = model.next_token(&tokens[seen..], seen, &mut caches)?;
        if next == model.config.eos_token_id {
            break;
        }
        seen = tokens.len();
        tokens.push(next);
    }
    Ok(tokens.split_off(prompt.len()))
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let [config, tokenizer, weights] = ["config.json", "tokenizer.json", "model.safetensors"]
        .map(|name| file(&arguments.model, name));
    let config = serde_json::from_slice(&std::fs::read(config?)?)
        .context("config.json is not that of a Llama model")?;
    let tokenizer =
        Tokenizer::from_file(tokenizer?).map_err(|error| anyhow!("tokenizer.json: {error}"))?;
    let chat = format!("<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n", arguments.prompt);
    let prompt = tokenizer.encode(chat, false).map_err(|error| anyhow!(error))?;

    let _session = tickscope::init();
    let model = Model::load(config, &weights?).context("cannot load model.safetensors")?;
    let limit = model.config.max_position_embeddings;
    ensure!(
        prompt.len() < limit,
        "the prompt has {} tokens, and the model takes fewer than {limit}",
        prompt.len()
    );
    if let Some(pairs) = arguments.overhead {
        return overhead::measure(&model, prompt.get_ids(), pairs);
    }
    let answer = generate(&model, prompt.get_ids(), arguments.tokens)?;
    println!("{}", tokenizer.decode(&answer, true).map_err(|error| anyhow!(error))?);
    Ok(())
}
