//! Encoders in the layout of `transformers`' `AlbertModel`: a `config.json` and a `model.safetensors`.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use wiretell_core::{Error, Result};

use crate::ops::Gelu;
use crate::tokens::{CLS, PACKET_TOKENS, PAD, VOCABULARY};
use crate::weights::{from_bytes, to_bytes};
use crate::{Albert, Encoder, Weights};

const LAYER: &str = "encoder.albert_layer_groups.0.albert_layers.0.";
const WORDS: &str = "embeddings.word_embeddings.weight";
const PLACES: &str = "embeddings.position_embeddings.weight";
const TYPES: &str = "embeddings.token_type_embeddings.weight";

/// Our name for each dense layer, and theirs for each part of its outputs. `+` stands for [`LAYER`].
const DENSE: [(&str, &[&str]); 6] = [
    ("widen", &["encoder.embedding_hidden_mapping_in"]),
    ("queries", &["+attention.query"]),
    ("memory", &["+attention.key", "+attention.value"]),
    ("attended", &["+attention.dense"]),
    ("expand", &["+ffn"]),
    ("shrink", &["+ffn_output"]),
];
const NORMS: [(&str, &str); 3] =
    [("embedded", "embeddings.LayerNorm"), ("attention", "+attention.LayerNorm"), ("output", "+full_layer_layer_norm")];

#[derive(Serialize, Deserialize)]
struct Config {
    model_type: String,
    vocab_size: usize,
    embedding_size: usize,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    hidden_act: String,
    layer_norm_eps: f32,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    num_hidden_groups: usize,
    inner_group_num: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    position_embedding_type: Option<String>,
    #[serde(skip_deserializing)]
    architectures: Vec<String>,
    #[serde(skip_deserializing)]
    pad_token_id: u32,
    #[serde(skip_deserializing)]
    bos_token_id: u32,
    /// Ours: whether pairs of bytes overlap.
    #[serde(default)]
    bigram_overlap: bool,
}

fn refusal(reason: impl std::fmt::Display) -> Error {
    Error::Input(format!("not an ALBERT that PERT can use: {reason}"))
}

fn transposed(values: &[f32], columns: usize) -> Vec<f32> {
    (0..columns).flat_map(|column| values.iter().skip(column).step_by(columns).copied()).collect()
}

fn their_name(layer: &str, part: &str) -> String {
    format!("{}.{part}", layer.replace('+', LAYER))
}

impl Config {
    fn albert(&self) -> Result<Albert> {
        let demands = [
            (self.model_type == "albert", "its model_type must be albert".into()),
            (
                self.vocab_size == VOCABULARY,
                format!("its vocab_size must be {VOCABULARY}: every pair of bytes, then pad, cls and unk"),
            ),
            (self.max_position_embeddings >= PACKET_TOKENS, format!("it must have at least {PACKET_TOKENS} positions")),
            (
                self.num_hidden_groups == 1 && self.inner_group_num == 1,
                "its layers must all share one set of weights".into(),
            ),
            (
                self.position_embedding_type.as_ref().is_none_or(|kind| kind == "absolute"),
                "its positions must be absolute".into(),
            ),
        ];
        if let Some((_, demand)) = demands.into_iter().find(|demand| !demand.0) {
            return Err(refusal(demand));
        }
        let gelu = match &*self.hidden_act {
            "gelu" => Gelu::Exact,
            "gelu_new" | "gelu_fast" | "gelu_pytorch_tanh" => Gelu::Tanh,
            other => return Err(refusal(format!("its hidden_act must be gelu or gelu_new, not {other}"))),
        };
        Ok(Albert {
            embedding: self.embedding_size,
            hidden: self.hidden_size,
            layers: self.num_hidden_layers,
            heads: self.num_attention_heads,
            feed_forward: self.intermediate_size,
            gelu,
            epsilon: self.layer_norm_eps,
        })
    }
}

impl Encoder {
    /// The text of `config.json` and the bytes of `model.safetensors`. The head that pre-trained it is left out.
    pub fn to_hugging_face(&self) -> Result<(String, Vec<u8>)> {
        let Albert { embedding, hidden, layers, heads, feed_forward, gelu, epsilon } = self.albert;
        let config = Config {
            model_type: "albert".into(),
            vocab_size: VOCABULARY,
            embedding_size: embedding,
            hidden_size: hidden,
            num_hidden_layers: layers,
            num_attention_heads: heads,
            intermediate_size: feed_forward,
            hidden_act: if gelu == Gelu::Exact { "gelu" } else { "gelu_new" }.into(),
            layer_norm_eps: epsilon,
            max_position_embeddings: PACKET_TOKENS,
            type_vocab_size: 1,
            num_hidden_groups: 1,
            inner_group_num: 1,
            position_embedding_type: None,
            architectures: vec!["AlbertModel".into()],
            pad_token_id: PAD,
            bos_token_id: CLS,
            bigram_overlap: self.overlap,
        };
        let own = |name: &str, part: &str| {
            self.weights.0.get(&format!("encoder.{name}.{part}")).ok_or(refusal("it has no weights"))
        };
        let mut all: Vec<(String, Vec<usize>, Vec<u8>)> = Vec::new();
        let mut add =
            |name: String, shape: &[usize], values: &[f32]| all.push((name, shape.to_vec(), to_bytes(values)));
        for (name, (shape, values)) in [(WORDS, own("words", "table")?), (PLACES, own("places", "table")?)] {
            add(name.into(), shape, values);
        }
        add(TYPES.into(), &[1, embedding], &vec![0.0; embedding]);
        for (name, parts) in DENSE {
            let (([inputs, outputs], weights), (_, biases)) = (own(name, "weight")?, own(name, "bias")?);
            let (rows, each) = (transposed(weights, *outputs), outputs / parts.len());
            for ((part, rows), biases) in parts.iter().zip(rows.chunks(each * inputs)).zip(biases.chunks(each)) {
                add(their_name(part, "weight"), &[each, *inputs], rows);
                add(their_name(part, "bias"), &[each], biases);
            }
        }
        for (name, theirs) in NORMS {
            let ([_, channels], affine) = own(name, "affine")?;
            affine
                .chunks(*channels)
                .zip(["weight", "bias"])
                .for_each(|(row, part)| add(their_name(theirs, part), &[*channels], row));
        }
        // PERT has no pooler, and theirs would start at random without one.
        add(
            "pooler.weight".into(),
            &[hidden, hidden],
            &(0..hidden * hidden).map(|at| f32::from(at % (hidden + 1) == 0)).collect::<Vec<_>>(),
        );
        add("pooler.bias".into(), &[hidden], &vec![0.0; hidden]);
        let views =
            all.iter().map(|(name, shape, bytes)| Ok((name, TensorView::new(Dtype::F32, shape.clone(), bytes)?)));
        let about = Some([("format".to_owned(), "pt".to_owned())].into());
        let tensors = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, about));
        Ok((serde_json::to_string_pretty(&config).map_err(refusal)? + "\n", tensors.map_err(refusal)?))
    }

    /// Reads an `AlbertModel`, or the one inside a model with a head. Nothing there says what it was trained on.
    pub fn from_hugging_face(config: &[u8], tensors: &[u8]) -> Result<Self> {
        let config: Config =
            serde_json::from_slice(config).map_err(|error| refusal(format!("config.json: {error}")))?;
        let albert = config.albert()?;
        let tensors =
            SafeTensors::deserialize(tensors).map_err(|error| refusal(format!("model.safetensors: {error}")))?;
        // The length of its rows, and its numbers.
        let theirs = |name: &str| match tensors.tensor(name).or_else(|_| tensors.tensor(&format!("albert.{name}"))) {
            Ok(view) if view.dtype() == Dtype::F32 && !view.data().is_empty() => {
                Ok((view.shape().last().copied().unwrap_or(1), from_bytes(view.data())))
            }
            Ok(_) => Err(refusal(format!("{name} must be float32; save the model after .float()"))),
            Err(_) => Err(refusal(format!("it lacks {name}"))),
        };
        let stacked = |names: &mut dyn Iterator<Item = String>| {
            let parts = names.map(|name| theirs(&name)).collect::<Result<Vec<_>>>()?;
            Ok::<_, Error>((parts[0].0, parts.into_iter().flat_map(|part| part.1).collect::<Vec<_>>()))
        };
        let mut weights = Weights::default();
        let mut add = |name: &str, part: &str, (columns, values): (usize, Vec<f32>)| {
            let columns = if values.len().is_multiple_of(columns) { columns } else { 1 };
            weights.0.insert(format!("encoder.{name}.{part}"), ([values.len() / columns, columns], values));
        };
        add("words", "table", theirs(WORDS)?);
        // Every token has the first type, so its row goes with the places.
        let ((width, places), (_, types)) = (theirs(PLACES)?, theirs(TYPES)?);
        let typed = places.iter().zip(types.iter().take(width).cycle()).map(|(place, kind)| place + kind);
        add("places", "table", (width, typed.take(PACKET_TOKENS * width).collect()));
        for (name, parts) in DENSE {
            let [weight, bias] =
                ["weight", "bias"].map(|part| stacked(&mut parts.iter().map(|layer| their_name(layer, part))));
            let ((inputs, rows), (_, biases)) = (weight?, bias?);
            add(name, "weight", ((rows.len() / inputs).max(1), transposed(&rows, inputs)));
            add(name, "bias", (biases.len(), biases));
        }
        for (name, layer) in NORMS {
            add(name, "affine", stacked(&mut ["weight", "bias"].into_iter().map(|part| their_name(layer, part)))?);
        }
        Self { albert, overlap: config.bigram_overlap, weights, seen: vec![Self::UNRECORDED] }.checked()
    }
}
