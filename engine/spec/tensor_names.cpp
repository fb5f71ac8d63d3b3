#include "engine/spec/tensor_names.h"

#include <fmt/format.h>

#include <algorithm>

namespace bramble {
namespace {

std::span<const TensorName> usual_names() {
  using enum Role;
  constexpr auto experts = TensorName::of_experts;
  static const std::vector<TensorName> names{
      {{embedding}, "token_embd.weight", "model.embed_tokens.weight"},
      {{output_norm}, "output_norm.weight", "model.norm.weight"},
      {{output}, "output.weight", "lm_head.weight"},
      {{output}, "token_embd.weight", "model.embed_tokens.weight"},  // tied
      {{mixer_norm}, "blk.{0}.attn_norm.weight", "model.layers.{0}.input_layernorm.weight"},
      {{query}, "blk.{0}.attn_q.weight", "model.layers.{0}.self_attn.q_proj.weight"},
      {{key}, "blk.{0}.attn_k.weight", "model.layers.{0}.self_attn.k_proj.weight"},
      {{value}, "blk.{0}.attn_v.weight", "model.layers.{0}.self_attn.v_proj.weight"},
      {{query_bias}, "blk.{0}.attn_q.bias", "model.layers.{0}.self_attn.q_proj.bias"},
      {{key_bias}, "blk.{0}.attn_k.bias", "model.layers.{0}.self_attn.k_proj.bias"},
      {{value_bias}, "blk.{0}.attn_v.bias", "model.layers.{0}.self_attn.v_proj.bias"},
      {{query_norm}, "blk.{0}.attn_q_norm.weight", "model.layers.{0}.self_attn.q_norm.weight"},
      {{key_norm}, "blk.{0}.attn_k_norm.weight", "model.layers.{0}.self_attn.k_norm.weight"},
      {{attention_output}, "blk.{0}.attn_output.weight", "model.layers.{0}.self_attn.o_proj.weight"},
      {{feed_forward_norm}, "blk.{0}.ffn_norm.weight", "model.layers.{0}.post_attention_layernorm.weight"},
      {{gate}, "blk.{0}.ffn_gate.weight", "model.layers.{0}.mlp.gate_proj.weight"},
      {{up}, "blk.{0}.ffn_up.weight", "model.layers.{0}.mlp.up_proj.weight"},
      {{down}, "blk.{0}.ffn_down.weight", "model.layers.{0}.mlp.down_proj.weight"},
      {{router}, "blk.{0}.ffn_gate_inp.weight", "model.layers.{0}.mlp.gate.weight"},
      {{gate}, "blk.{0}.ffn_gate_exps.weight", "model.layers.{0}.mlp.experts.{1}.gate_proj.weight", experts},
      {{up}, "blk.{0}.ffn_up_exps.weight", "model.layers.{0}.mlp.experts.{1}.up_proj.weight", experts},
      {{down}, "blk.{0}.ffn_down_exps.weight", "model.layers.{0}.mlp.experts.{1}.down_proj.weight", experts},
      {{gate, up}, "blk.{0}.ffn_gate_up_exps.weight", "", experts},
      {{draft_embedding_norm}, "blk.{0}.nextn.enorm.weight", "mtp.pre_fc_norm_embedding.weight"},
      {{draft_state_norm}, "blk.{0}.nextn.hnorm.weight", "mtp.pre_fc_norm_hidden.weight"},
      {{draft_projection}, "blk.{0}.nextn.eh_proj.weight", "mtp.fc.weight"},
      {{draft_output_norm}, "blk.{0}.nextn.shared_head_norm.weight", "mtp.norm.weight"},
      // Ollama's
      {{draft_embedding_norm}, "mtp.pre_fc_norm_embedding.weight", ""},
      {{draft_state_norm}, "mtp.pre_fc_norm_hidden.weight", ""},
      {{draft_projection}, "mtp.fc.weight", ""},
      {{draft_output_norm}, "mtp.norm.weight", ""},
      // As transformers 5 can save them.
      {{gate, up}, "", "model.layers.{0}.mlp.experts.gate_up_proj", experts},
      {{down}, "", "model.layers.{0}.mlp.experts.down_proj", experts},
  };
  return names;
}

size_t stacked_rows(const TensorSpec& tensor) {
  return tensor.is_vector ? tensor.shape.columns : tensor.shape.rows;
}

}  // namespace

TensorNames::TensorNames(std::span<const TensorName> own, const std::vector<TensorSpec>& table, Naming naming)
    : own_(own), naming_(naming) {
  for (const TensorSpec& tensor : table) {
    if (tensor.id.layer == rows_.size()) rows_.emplace_back(static_cast<size_t>(Role::count));
    rows_[tensor.id.layer][static_cast<size_t>(tensor.id.role)] = stacked_rows(tensor) * tensor.parts;
    if (tensor.id.role == Role::draft_projection) draft_layer_ = tensor.id.layer;
  }
}

std::string_view TensorNames::pattern_of(const TensorName& name) const {
  return naming_ == Naming::gguf ? name.gguf : name.transformers;
}

TensorPlace TensorNames::place_in(const TensorName& name, const TensorSpec& tensor) const {
  const auto [role, layer, expert] = tensor.id;
  TensorPlace place{fmt::format(fmt::runtime(pattern_of(name)), layer, expert)};
  size_t rows = 0;
  for (const Role part : name.roles) {
    if (part == role) place.first_row = rows;
    rows += rows_[layer][static_cast<size_t>(part)];
  }
  if (tensor.parts > 1) place.first_row += expert * stacked_rows(tensor);
  if (tensor.experts > 0 && pattern_of(name).find("{1}") == std::string_view::npos) {
    place.dimensions.push_back(tensor.experts);
    place.first_row += expert * rows;
  }
  if (tensor.taps > 0) {
    place.dimensions.insert(place.dimensions.end(), {rows / tensor.taps, tensor.taps});
    return place;
  }
  place.dimensions.push_back(rows);
  if (!tensor.is_vector) place.dimensions.push_back(tensor.shape.columns);
  return place;
}

// Only llama.cpp numbers a draft head's layer after the others.
void TensorNames::add_draft_places(std::vector<TensorPlace>& places) const {
  const std::string prefix =
      fmt::format("{}.{}.", naming_ == Naming::gguf ? "blk" : "model.layers", draft_layer_.value());
  for (TensorPlace place : std::vector(places)) {
    if (!place.name.starts_with(prefix)) continue;
    place.name.replace(0, prefix.size(), "mtp.layers.0.");
    places.push_back(std::move(place));
  }
}

std::vector<TensorPlace> TensorNames::places_of(const TensorSpec& tensor) const {
  const auto scope = tensor.experts > 0 ? TensorName::of_experts : TensorName::plain;
  std::vector<TensorPlace> places;
  for (const std::span<const TensorName> names : {own_, usual_names()}) {
    for (const TensorName& name : names) {
      if (name.scope != scope || pattern_of(name).empty()) continue;
      if (std::ranges::count(name.roles, tensor.id.role) > 0) places.push_back(place_in(name, tensor));
    }
  }
  if (tensor.id.layer == draft_layer_) add_draft_places(places);
  return places;
}

}  // namespace bramble
