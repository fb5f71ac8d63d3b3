#include "engine/spec/tensor_table.h"

#include <algorithm>

#include "engine/kernels/layout.h"

namespace bramble {
namespace {

constexpr Split by_strips{Split::Kind::by_rows, strip_rows};

class TableBuilder {
 public:
  explicit TableBuilder(const ModelSpec& spec) : width_(spec.width) {
    const Shape vocabulary{spec.vocab_size, width_};
    // These two lose the most accuracy at four bits.
    matrix(Role::embedding, vocabulary, {Split::Kind::in_file}, Exchange::mixer_input).precision =
        Precision::eight_bits;
    const auto add_any = [&](const auto& block) { add(block); };
    for (const LayerSpec& layer : spec.layers) {
      vector(Role::mixer_norm, width_);
      std::visit(add_any, layer.mixer);
      vector(Role::feed_forward_norm, width_);
      std::visit(add_any, layer.feed_forward);
      ++layer_;
    }
    layer_ = 0;
    vector(Role::output_norm, width_);
    matrix(Role::output, vocabulary, by_strips, Exchange::head_input).precision = Precision::eight_bits;
  }

  std::vector<TensorSpec> table;

 private:
  void add(const AttentionSpec& block) {
    const auto head = static_cast<uint32_t>(block.head_size);
    const size_t queries = block.heads * head;
    const size_t keys = block.kv_heads * head;
    const Split by_heads{Split::Kind::by_rows, head};
    const Split by_kv_heads{Split::Kind::by_rows, head, static_cast<uint32_t>(block.heads / block.kv_heads)};
    matrix(Role::query, {queries, width_}, by_heads, Exchange::mixer_input).rope_head_size = head;
    matrix(Role::key, {keys, width_}, by_kv_heads, Exchange::mixer_input).rope_head_size = head;
    matrix(Role::value, {keys, width_}, by_kv_heads, Exchange::mixer_input);
    if (block.qkv_bias) {
      vector(Role::query_bias, queries).rope_head_size = head;
      vector(Role::key_bias, keys).rope_head_size = head;
      vector(Role::value_bias, keys);
    }
    if (block.qk_norm) {
      vector(Role::query_norm, head).rope_head_size = head;
      vector(Role::key_norm, head).rope_head_size = head;
    }
    matrix(Role::attention_output, {width_, queries}, by_strips, Exchange::mixer_inner);
  }

  void add(const MlpSpec& block) {
    matrix(Role::gate, {block.width, width_}, by_strips, Exchange::feed_forward_input);
    matrix(Role::up, {block.width, width_}, by_strips, Exchange::feed_forward_input);
    matrix(Role::down, {width_, block.width}, by_strips, Exchange::feed_forward_inner);
  }

  void add(const ExpertsSpec& block) {
    matrix(Role::router, {block.count, width_}, {}, Exchange::feed_forward_input).precision =
        Precision::exact;
    for (uint32_t expert = 0; expert < block.count; ++expert) {
      const size_t first = table.size();
      add(MlpSpec{block.width});
      for (size_t i = first; i < table.size(); ++i) {
        table[i].id.expert = expert;
        table[i].experts = static_cast<uint32_t>(block.count);
        table[i].experts_used = static_cast<uint32_t>(block.used);
      }
    }
  }

  TensorSpec& matrix(Role role, Shape shape, Split split, Exchange input) {
    return table.emplace_back(TensorSpec{{role, layer_}, shape, split, input});
  }

  TensorSpec& vector(Role role, size_t size) {
    return table.emplace_back(TensorSpec{
        .id = {role, layer_}, .shape = {1, size}, .precision = Precision::exact, .is_vector = true});
  }

  size_t width_;
  uint32_t layer_ = 0;
};

}  // namespace

std::vector<TensorSpec> tensors_of(const ModelSpec& spec) {
  return TableBuilder(spec).table;
}

bool is_typical(const TensorSpec& tensor) {
  return tensor.input == Exchange::feed_forward_input && tensor.split.kind == Split::Kind::by_rows;
}

TensorSpec typical_matrix(const ModelSpec& spec) {
  const std::vector<TensorSpec> table = tensors_of(spec);
  return *std::ranges::find_if(table, is_typical);
}

}  // namespace bramble
