//! The names of ggml's operators, whose numbers differ between its versions.

use std::io::Read;
use std::path::Path;

use serde_json::Value;

use crate::read::{ReadError, text};

/// Those of llama.cpp b4743, in order.
const DEFAULT: &str = "NONE DUP ADD ADD1 ACC SUB MUL DIV SQR SQRT LOG SIN COS SUM SUM_ROWS MEAN ARGMAX \
    COUNT_EQUAL REPEAT REPEAT_BACK CONCAT SILU_BACK NORM RMS_NORM RMS_NORM_BACK GROUP_NORM MUL_MAT \
    MUL_MAT_ID OUT_PROD SCALE SET CPY CONT RESHAPE VIEW PERMUTE TRANSPOSE GET_ROWS GET_ROWS_BACK DIAG \
    DIAG_MASK_INF DIAG_MASK_ZERO SOFT_MAX SOFT_MAX_BACK ROPE ROPE_BACK CLAMP CONV_TRANSPOSE_1D IM2COL \
    IM2COL_BACK CONV_TRANSPOSE_2D POOL_1D POOL_2D POOL_2D_BACK UPSCALE PAD PAD_REFLECT_1D ARANGE \
    TIMESTEP_EMBEDDING ARGSORT LEAKY_RELU FLASH_ATTN_EXT FLASH_ATTN_BACK SSM_CONV SSM_SCAN WIN_PART \
    WIN_UNPART GET_REL_POS ADD_REL_POS RWKV_WKV6 GATED_LINEAR_ATTN UNARY MAP_UNARY MAP_BINARY \
    MAP_CUSTOM1_F32 MAP_CUSTOM2_F32 MAP_CUSTOM3_F32 MAP_CUSTOM1 MAP_CUSTOM2 MAP_CUSTOM3 \
    CROSS_ENTROPY_LOSS CROSS_ENTROPY_LOSS_BACK OPT_STEP_ADAMW COUNT";

fn read(path: &Path) -> Result<Vec<String>, Box<dyn std::error::Error>> {
    let mut json = String::new();
    text::decoded(std::fs::File::open(path)?).read_to_string(&mut json)?;
    let table: Value = serde_json::from_str(&json)?;
    let name = |name: &Value| {
        name.as_str().map(|name| name.trim().trim_start_matches("GGML_OP_").to_owned())
    };
    let names = table["names"].as_array().and_then(|names| names.iter().map(name).collect());
    Ok(names.ok_or(r#"it must be like {"names": ["GGML_OP_NONE", "GGML_OP_DUP"]}"#)?)
}

/// Each operator's name, by its number.
pub(super) fn load(table: Option<&Path>) -> Result<Vec<String>, ReadError> {
    let Some(path) = table else {
        return Ok(DEFAULT.split_whitespace().map(str::to_owned).collect());
    };
    read(path).map_err(|cause| {
        ReadError::Invalid(format!("the operator table {}: {cause}", path.display()))
    })
}
