#include "engine/spec/tensor_table.h"

#include <algorithm>
#include <span>

#include "engine/kernels/layout.h"

namespace bramble {
namespace {

constexpr Split by_rows(size_t unit) {
  return {Split::Kind::by_rows, static_cast<uint32_t>(unit)};
}

constexpr Split by_strips = by_rows(strip_rows);

class TableBuilder {
 public:
  TableBuilder(const ModelSpec& spec, size_t most_experts) : width_(spec.width), most_experts_(most_experts) {
    // This and the output lose the most accuracy at four bits.
    matrix(Role::embedding, {spec.vocab_size, width_}, {Split::Kind::in_file}, Exchange::mixer_input)
        .precision = Precision::eight_bits;
    spec.encoder ? add_encoder(spec) : add_decoder(spec);
  }

  std::vector<TensorSpec> table;

 private:
  void add_decoder(const ModelSpec& spec) {
    if (spec.layer_embedding_width > 0) add_layer_embeddings(spec);
    for (; layer_ < spec.main_layers(); ++layer_) add_layer(spec);
    layer_ = 0;
    vector(Role::output_norm, width_);
    matrix(Role::output, {spec.vocab_size, width_}, by_strips, Exchange::head_input).precision =
        Precision::eight_bits;
    for (TensorSpec& tensor : since(table.size() - 2)) tensor.holders = Holders::last_stage;
    // Last, so that the others have the same places in the shard cache without it.
    if (spec.has_draft_head) add_draft_head(spec);
  }

  void add_layer(const ModelSpec& spec) {
    const auto add_any = [&](const auto& block) { add(block); };
    vector(Role::mixer_norm, width_);
    std::visit(add_any, spec.layers[layer_].mixer);
    if (spec.post_norms) vector(Role::mixer_post_norm, width_);
    vector(Role::feed_forward_norm, width_);
    std::visit(add_any, spec.layers[layer_].feed_forward);
    if (spec.post_norms) vector(Role::feed_forward_post_norm, width_);
    if (spec.layer_embedding_width > 0) add_layer_embedding(spec.layer_embedding_width);
    if (spec.layer_scalars) vector(Role::layer_scalar, 1);
  }

  void add_draft_head(const ModelSpec& spec) {
    layer_ = static_cast<uint32_t>(spec.main_layers());
    vector(Role::draft_embedding_norm, width_);
    vector(Role::draft_state_norm, width_);
    matrix(Role::draft_projection, {width_, 2 * width_}, by_strips, Exchange::mixer_input).has_own_input =
        true;
    add_layer(spec);
    vector(Role::draft_output_norm, width_);
  }

  void add_encoder(const ModelSpec& spec) {
    const auto add_table = [&](Role role, size_t rows) {
      matrix(role, {rows, width_}, {Split::Kind::in_file}, Exchange::mixer_input).precision =
          Precision::exact;
    };
    const auto add_norm = [&](Role weights, Role biases) {
      vector(weights, width_);
      vector(biases, width_);
    };
    add_table(Role::type_embedding, spec.encoder->token_types);
    if (spec.encoder->learned_positions) add_table(Role::position_embedding, spec.trained_context);
    add_norm(Role::embedding_norm, Role::embedding_norm_bias);
    for (const LayerSpec& layer : spec.layers) {
      add(std::get<AttentionSpec>(layer.mixer));
      add_norm(Role::mixer_post_norm, Role::mixer_post_norm_bias);
      const auto& mlp = std::get<MlpSpec>(layer.feed_forward);
      spec.encoder->gated_mlp ? add(mlp) : add_plain_mlp(mlp.width);
      add_norm(Role::feed_forward_post_norm, Role::feed_forward_post_norm_bias);
      ++layer_;
    }
    layer_ = 0;
    if (spec.pooling.method != Pooling::rank) return;
    matrix(Role::pooler, {width_, width_}, by_strips, Exchange::head_input).precision = Precision::exact;
    vector(Role::pooler_bias, width_);
    vector(Role::score, width_);
    vector(Role::score_bias, 1);
  }

  void add_plain_mlp(size_t width) {
    matrix(Role::up, {width, width_}, by_strips, Exchange::feed_forward_input);
    vector(Role::up_bias, width);
    matrix(Role::down, {width_, width}, by_strips, Exchange::feed_forward_inner);
    vector(Role::down_bias, width_);
  }

  void add(const AttentionSpec& block) {
    const auto head = static_cast<uint32_t>(block.head_size);
    const uint32_t query_rows = block.output_gate ? 2 * head : head;
    const size_t queries = block.heads * query_rows;
    const size_t keys = block.kv_heads * head;
    const bool has_keys = !block.borrows_kv;
    const bool has_values = has_keys && !block.value_is_key;
    const Split by_kv_heads{Split::Kind::by_rows, head, static_cast<uint32_t>(block.heads / block.kv_heads)};
    matrix(Role::query, {queries, width_}, by_rows(query_rows), Exchange::mixer_input).rope_head_size = head;
    if (has_keys) matrix(Role::key, {keys, width_}, by_kv_heads, Exchange::mixer_input).rope_head_size = head;
    if (has_values) matrix(Role::value, {keys, width_}, by_kv_heads, Exchange::mixer_input);
    if (block.qkv_bias) {
      vector(Role::query_bias, queries).rope_head_size = head;
      if (has_keys) vector(Role::key_bias, keys).rope_head_size = head;
      if (has_values) vector(Role::value_bias, keys);
    }
    if (block.qk_norm) {
      vector(Role::query_norm, head).rope_head_size = head;
      if (has_keys) vector(Role::key_norm, head).rope_head_size = head;
    }
    if (block.sinks) vector(Role::attention_sinks, block.heads);
    matrix(Role::attention_output, {width_, block.heads * head}, by_strips, Exchange::mixer_inner);
    if (block.output_bias) vector(Role::attention_output_bias, width_);
  }

  // A rank takes key heads with their value heads, one from each part.
  void add(const DeltaNetSpec& block) {
    const size_t keys = block.key_heads * block.key_size;
    const size_t values = block.value_heads * block.value_size;
    const size_t parts = block.value_heads / block.key_heads;
    for (const Role role : {Role::delta_query, Role::delta_key}) {
      matrix(role, {keys, width_}, by_rows(block.key_size), Exchange::mixer_input);
    }
    for (const Role role : {Role::delta_value, Role::delta_gate}) {
      add_parts(role, parts, values / parts, by_rows(block.value_size));
    }
    for (const Role role : {Role::delta_alpha, Role::delta_beta}) {
      matrix(role, {block.value_heads, width_}, {}, Exchange::mixer_input).precision = Precision::eight_bits;
    }
    vector(Role::delta_taps, (2 * keys + values) * block.taps).taps = static_cast<uint32_t>(block.taps);
    vector(Role::delta_step_bias, block.value_heads);
    vector(Role::delta_decay, block.value_heads);
    vector(Role::delta_norm, block.value_size);
    matrix(Role::delta_output, {width_, values}, by_strips, Exchange::mixer_inner);
  }

  void add(const ShortConvSpec& block) {
    add_parts(Role::conv_input, 3, block.channels, by_strips);
    vector(Role::conv_taps, block.channels * block.taps).taps = static_cast<uint32_t>(block.taps);
    matrix(Role::conv_output, {width_, block.channels}, by_strips, Exchange::mixer_inner);
  }

  void add(const MlpSpec& block) { add_mlp(block.width, Role::gate, Role::up, Role::down); }

  void add(const ExpertsSpec& block) {
    add_router(block);
    if (block.shared_width > 0) {
      add_router_matrix(Role::shared_router, 1);
      add_shared_mlp(block.shared_width);
    }
    add_experts(block);
  }

  void add(const BranchesSpec& block) {
    add_shared_mlp(block.dense.width);
    for (const Role role :
         {Role::dense_post_norm, Role::router_norm, Role::experts_norm, Role::experts_post_norm}) {
      vector(role, width_);
    }
    vector(Role::expert_scales, block.experts.count);
    const size_t first = table.size();
    add_router(block.experts);
    add_experts(block.experts);
    for (TensorSpec& tensor : since(first)) {
      tensor.has_own_input = tensor.input == Exchange::feed_forward_input;
    }
  }

  void add_mlp(size_t width, Role gate, Role up, Role down) {
    matrix(gate, {width, width_}, by_strips, Exchange::feed_forward_input);
    matrix(up, {width, width_}, by_strips, Exchange::feed_forward_input);
    matrix(down, {width_, width}, by_strips, Exchange::feed_forward_inner);
  }

  void add_shared_mlp(size_t width) {
    add_mlp(width, Role::shared_gate, Role::shared_up, Role::shared_down);
    table.back().has_own_input = true;
  }

  void add_router_matrix(Role role, size_t rows) {
    TensorSpec& tensor = matrix(role, {rows, width_}, {}, Exchange::feed_forward_input);
    tensor.precision = Precision::exact;
    tensor.is_router = true;
  }

  void add_router(const ExpertsSpec& block) {
    add_router_matrix(Role::router, block.count);
    if (block.biases) vector(Role::router_bias, block.count);
    if (block.choice_bias) vector(Role::choice_bias, block.count);
  }

  void add_experts(const ExpertsSpec& block) {
    for (uint32_t expert = 0; expert < std::min(block.count, most_experts_); ++expert) {
      const size_t first = table.size();
      add(MlpSpec{block.width});
      if (block.biases) {
        vector(Role::gate_bias, block.width);
        vector(Role::up_bias, block.width);
        vector(Role::down_bias, width_);
      }
      for (TensorSpec& tensor : since(first)) {
        tensor.id.expert = expert;
        tensor.experts = static_cast<uint32_t>(block.count);
        tensor.experts_used = static_cast<uint32_t>(block.used);
      }
    }
  }

  void add_parts(Role role, size_t parts, size_t rows, Split split) {
    for (uint32_t part = 0; part < parts; ++part) {
      TensorSpec& tensor = matrix(role, {rows, width_}, split, Exchange::mixer_input);
      tensor.id.expert = part;
      tensor.parts = static_cast<uint32_t>(parts);
    }
  }

  void add_layer_embeddings(const ModelSpec& spec) {
    const size_t all = spec.layers.size() * spec.layer_embedding_width;
    matrix(Role::layer_embeddings, {spec.vocab_size, all}, {Split::Kind::in_file}, Exchange::mixer_input)
        .precision = Precision::eight_bits;
    const Split by_layers{Split::Kind::by_layers, static_cast<uint32_t>(spec.layer_embedding_width)};
    TensorSpec& projection =
        matrix(Role::layer_embeddings_projection, {all, width_}, by_layers, Exchange::mixer_input);
    projection.precision = Precision::eight_bits;
    projection.has_own_input = true;
    vector(Role::layer_embeddings_norm, spec.layer_embedding_width);
    for (TensorSpec& tensor : since(table.size() - 2)) tensor.holders = Holders::all_stages;
  }

  // Every rank holds these small matrices whole, which saves two exchanges a layer.
  void add_layer_embedding(size_t width) {
    matrix(Role::layer_embedding_gate, {width, width_}, {}, Exchange::feed_forward_inner).has_own_input =
        true;
    matrix(Role::layer_embedding_output, {width_, width}, {}, Exchange::feed_forward_inner).has_own_input =
        true;
    vector(Role::layer_embedding_post_norm, width_);
  }

  std::span<TensorSpec> since(size_t first) { return std::span(table).subspan(first); }

  TensorSpec& matrix(Role role, Shape shape, Split split, Exchange input) {
    return table.emplace_back(TensorSpec{{role, layer_}, shape, split, input});
  }

  TensorSpec& vector(Role role, size_t size) {
    return table.emplace_back(TensorSpec{
        .id = {role, layer_}, .shape = {1, size}, .precision = Precision::exact, .is_vector = true});
  }

  size_t width_;
  size_t most_experts_;
  uint32_t layer_ = 0;
};

}  // namespace

std::vector<TensorSpec> tensors_of(const ModelSpec& spec) {
  return TableBuilder(spec, max_experts).table;
}

std::vector<TensorSpec> distinct_tensors_of(const ModelSpec& spec) {
  return TableBuilder(spec, 1).table;
}

bool is_typical(const TensorSpec& tensor) {
  return tensor.input == Exchange::feed_forward_input && tensor.split.kind == Split::Kind::by_rows;
}

TensorSpec typical_matrix(const ModelSpec& spec) {
  const std::vector<TensorSpec> table = distinct_tensors_of(spec);
  const auto expert = std::ranges::find_if(table, &TensorSpec::experts);
  return expert != table.end() ? *expert : *std::ranges::find_if(table, is_typical);
}

}  // namespace bramble
