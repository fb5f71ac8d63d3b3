// BERT-style encoders: BERT itself, XLM-RoBERTa, which GGUF also calls bert, and nomic-bert.
#include <algorithm>

#include "engine/io/parsing.h"
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

constexpr auto rank_pooling = static_cast<uint64_t>(Pooling::rank);

ModelSpec describe_encoder(const ModelKeys& keys, const EncoderSpec& encoder, AttentionSpec attention,
                           const RopeSpec& rope) {
  require_count(keys, "attention.causal", 0, "an encoder that sees only earlier tokens");
  require_count(keys, "attention.head_count_kv", attention.heads, "an encoder with shared KV heads");
  const uint64_t layers = keys.count("block_count");
  if (layers > max_layers) refuse("the number of layers is {}; it must be from 1 to {}", layers, max_layers);
  attention.qkv_bias = attention.output_bias = !encoder.gated_mlp;
  return {.width = keys.count("embedding_length"),
          .vocab_size = keys.count("vocab_size"),
          .trained_context = keys.count("context_length"),
          .norm_epsilon = keys.number("attention.layer_norm_epsilon"),
          .ropes = {rope},
          .layers = std::vector(layers, LayerSpec{attention, MlpSpec{keys.count("feed_forward_length")}}),
          .encoder = encoder};
}

ModelSpec describe_bert(const ModelKeys& keys) {
  const EncoderSpec encoder{.token_types = keys.count("token_type_count"),
                            .position_offset = keys.count("position_offset", 0)};
  return describe_encoder(keys, encoder, usual_attention(keys, 0), {});
}

ModelSpec describe_nomic_bert(const ModelKeys& keys) {
  require_count(keys, "moe_every_n_layers", 0, "a mixture of experts");
  if (const std::string scaling = keys.text("rope.scaling.type", "none"); scaling != "none") {
    refuse("the RoPE scaling {} is not supported in an encoder", quote(scaling));
  }
  const EncoderSpec encoder{
      .token_types = keys.count("token_type_count"), .learned_positions = false, .gated_mlp = true};
  return describe_encoder(
      keys, encoder, usual_attention(keys, 0),
      {.dimensions = keys.count("rope.dimension_count"), .base = keys.number("rope.freq_base")});
}

void require_setting(const CheckedJson& config, const char* key, std::string_view supported) {
  if (const CheckedJson value = config[key]; !value.is_null() && value.dump() != supported) {
    refuse("{} is not supported for {}; supported: {}", quote(value.dump()), key, supported);
  }
}

// nomic-bert's first files have GPT-2's names for these, which are the second of each pair.
void convert_encoder_sizes(const CheckedJson& config, ModelKeys& keys) {
  const auto either = [&](const char* name, const char* other) {
    return config.has(other) && !config.has(name) ? config[other] : config[name];
  };
  keys.set_count("embedding_length", either("hidden_size", "n_embd").count());
  keys.set_count("feed_forward_length", either("intermediate_size", "n_inner").count());
  keys.set_count("block_count", either("num_hidden_layers", "n_layer").count());
  keys.set_count("attention.head_count", either("num_attention_heads", "n_head").count());
  keys.set_number("attention.layer_norm_epsilon",
                  either("layer_norm_eps", "layer_norm_epsilon").number(1e-12));
  keys.set_count("vocab_size", config["vocab_size"].count());
  keys.set_count("token_type_count", config["type_vocab_size"].count(2));
  keys.set_flag("attention.causal", either("is_decoder", "causal").boolean(false));
}

void convert_bert(const CheckedJson& config, ModelKeys& keys) {
  require_setting(config, "hidden_act", R"("gelu")");
  require_setting(config, "position_embedding_type", R"("absolute")");
  convert_encoder_sizes(config, keys);
  // RoBERTa counts positions from after its padding token's id.
  const uint64_t offset = config["model_type"].string() == "bert" ? 0 : config["pad_token_id"].count(1) + 1;
  const uint64_t positions = config["max_position_embeddings"].count();
  if (offset > 0) keys.set_count("position_offset", offset);
  keys.set_count("context_length", positions - std::min(positions, offset));

  for (const CheckedJson& architecture : config["architectures"].items()) {
    if (!architecture.string().ends_with("ForSequenceClassification")) continue;
    const uint64_t labels =
        config["id2label"].is_null() ? config["num_labels"].count(2) : config["id2label"].members().size();
    if (labels != 1) refuse("a classifier with {} labels is not supported; a reranker has one", labels);
    keys.set_count(ModelKeys::pooling_type, rank_pooling);
  }
}

void convert_nomic_bert(const CheckedJson& config, ModelKeys& keys) {
  require_setting(config, "hidden_act", R"("silu")");
  require_setting(config, "activation_function", R"("swiglu")");
  for (const char* key : {"prenorm", "parallel_block", "use_rms_norm", "rotary_emb_interleaved"}) {
    require_setting(config, key, "false");
  }
  if (config["rotary_emb_fraction"].number(1) != 1 || !config["rotary_emb_scale_base"].is_null()) {
    refuse(
        "partial or scaled rotary embedding (rotary_emb_fraction, rotary_emb_scale_base) is not supported");
  }
  convert_encoder_sizes(config, keys);
  if (config.has("head_dim")) keys.set_count("attention.key_length", config["head_dim"].count());
  keys.set_count("moe_every_n_layers", config["moe_every_n_layers"].count(0));
  keys.set_number("rope.freq_base",
                  rope_setting(config, "rope_theta").or_else(config["rotary_emb_base"]).number(1000));
  // Dynamic scaling starts only beyond the trained positions, which is where a passage must end here.
  const std::string scaling = rope_setting(config, "rope_type").string("default");
  if (scaling != "default" && scaling != "dynamic") keys.set_text("rope.scaling.type", scaling);
  keys.set_count("context_length",
                 config["max_trained_positions"].or_else(config["max_position_embeddings"]).count(2048));
}

void complete_encoder_keys(const TensorDimensions& dimensions_of, ModelKeys& keys) {
  const std::vector<uint64_t> types = dimensions_of("token_types.weight");
  keys.set_count("token_type_count", types.size() == 2 ? types[0] : 1);
  if (dimensions_of("cls.output.weight").empty()) return;
  if (dimensions_of("cls.weight").empty()) {
    refuse(
        "this reranker lacks its pooler (cls.weight), which llama.cpp's converter leaves out of a BERT, and "
        "its scores would be wrong; use its safetensors, or a GGUF from `bramble convert`");
  }
  keys.set_count(ModelKeys::pooling_type, rank_pooling);
}

TensorConversion convert_bert_tensor(const ModelSpec& spec, const TensorSpec& tensor) {
  return {.skipped_rows = tensor.id.role == Role::position_embedding ? spec.encoder->position_offset : 0};
}

std::vector<TensorName> bert_names() {
  using enum Role;
  return {
      {{embedding}, "token_embd.weight", "embeddings.word_embeddings.weight"},
      {{type_embedding}, "token_types.weight", "embeddings.token_type_embeddings.weight"},
      {{position_embedding}, "position_embd.weight", "embeddings.position_embeddings.weight"},
      {{embedding_norm}, "token_embd_norm.weight", "embeddings.LayerNorm.weight"},
      {{embedding_norm_bias}, "token_embd_norm.bias", "embeddings.LayerNorm.bias"},
      {{query}, "", "encoder.layer.{0}.attention.self.query.weight"},
      {{key}, "", "encoder.layer.{0}.attention.self.key.weight"},
      {{value}, "", "encoder.layer.{0}.attention.self.value.weight"},
      {{query_bias}, "", "encoder.layer.{0}.attention.self.query.bias"},
      {{key_bias}, "", "encoder.layer.{0}.attention.self.key.bias"},
      {{value_bias}, "", "encoder.layer.{0}.attention.self.value.bias"},
      {{attention_output}, "", "encoder.layer.{0}.attention.output.dense.weight"},
      {{attention_output_bias}, "blk.{0}.attn_output.bias", "encoder.layer.{0}.attention.output.dense.bias"},
      {{mixer_post_norm},
       "blk.{0}.attn_output_norm.weight",
       "encoder.layer.{0}.attention.output.LayerNorm.weight"},
      {{mixer_post_norm_bias},
       "blk.{0}.attn_output_norm.bias",
       "encoder.layer.{0}.attention.output.LayerNorm.bias"},
      {{up}, "", "encoder.layer.{0}.intermediate.dense.weight"},
      {{up_bias}, "blk.{0}.ffn_up.bias", "encoder.layer.{0}.intermediate.dense.bias"},
      {{down}, "", "encoder.layer.{0}.output.dense.weight"},
      {{down_bias}, "blk.{0}.ffn_down.bias", "encoder.layer.{0}.output.dense.bias"},
      {{feed_forward_post_norm},
       "blk.{0}.layer_output_norm.weight",
       "encoder.layer.{0}.output.LayerNorm.weight"},
      {{feed_forward_post_norm_bias},
       "blk.{0}.layer_output_norm.bias",
       "encoder.layer.{0}.output.LayerNorm.bias"},
      // RoBERTa's head, and then BERT's, which differs only in its names.
      {{pooler}, "cls.weight", "classifier.dense.weight"},
      {{pooler_bias}, "cls.bias", "classifier.dense.bias"},
      {{score}, "cls.output.weight", "classifier.out_proj.weight"},
      {{score_bias}, "cls.output.bias", "classifier.out_proj.bias"},
      {{pooler}, "", "pooler.dense.weight"},
      {{pooler_bias}, "", "pooler.dense.bias"},
      {{score}, "", "classifier.weight"},
      {{score_bias}, "", "classifier.bias"},
  };
}

std::vector<TensorName> nomic_bert_names() {
  using enum Role;
  std::vector<TensorName> names{
      {{embedding_norm}, "", "emb_ln.weight"},
      {{embedding_norm_bias}, "", "emb_ln.bias"},
      {{query, key, value}, "blk.{0}.attn_qkv.weight", "encoder.layers.{0}.attn.Wqkv.weight"},
      {{attention_output}, "", "encoder.layers.{0}.attn.out_proj.weight"},
      {{mixer_post_norm}, "", "encoder.layers.{0}.norm1.weight"},
      {{mixer_post_norm_bias}, "", "encoder.layers.{0}.norm1.bias"},
      {{gate}, "", "encoder.layers.{0}.mlp.fc12.weight"},
      {{up}, "", "encoder.layers.{0}.mlp.fc11.weight"},
      {{down}, "", "encoder.layers.{0}.mlp.fc2.weight"},
      {{feed_forward_post_norm}, "", "encoder.layers.{0}.norm2.weight"},
      {{feed_forward_post_norm_bias}, "", "encoder.layers.{0}.norm2.bias"},
  };
  std::ranges::copy(bert_names(), std::back_inserter(names));
  return names;
}

}  // namespace

Family bert_family() {
  return {.name = "bert",
          .model_types = {"bert", "xlm-roberta"},
          .gguf_rope_pairs = RopePairs::halves,
          .describe = describe_bert,
          .convert_config = convert_bert,
          .tensor_names = bert_names(),
          .complete_gguf_keys = complete_encoder_keys,
          .convert_tensor = convert_bert_tensor,
          .is_encoder = true};
}

Family nomic_bert_family() {
  return {.name = "nomic-bert",
          .model_types = {"nomic_bert"},
          .gguf_rope_pairs = RopePairs::halves,
          .describe = describe_nomic_bert,
          .convert_config = convert_nomic_bert,
          .tensor_names = nomic_bert_names(),
          .complete_gguf_keys = complete_encoder_keys,
          .is_encoder = true};
}

}  // namespace bramble
