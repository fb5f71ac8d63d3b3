#include "engine/formats/synthetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "engine/io/parsing.h"
#include "engine/kernels/convert.h"
#include "engine/spec/family.h"

namespace bramble {
namespace {

struct KnownShape {
  std::string_view name;
  std::string_view architecture;
  size_t width, ffn_width, layers, heads, kv_heads, head_size, vocab_size;
  size_t experts = 0;
  size_t experts_used = 0;
};

constexpr auto shapes = std::to_array<KnownShape>({
    {"smollm-135m", "llama", 576, 1536, 30, 9, 3, 64, 49152},
    {"llama-1b", "llama", 2048, 8192, 16, 32, 8, 64, 128256},
    {"llama-3b", "llama", 3072, 8192, 28, 24, 8, 128, 128256},
    {"llama-8b", "llama", 4096, 14336, 32, 32, 8, 128, 128256},
    {"llama-70b", "llama", 8192, 28672, 80, 64, 8, 128, 128256},
    {"qwen2-1.5b", "qwen2", 1536, 8960, 28, 12, 2, 128, 151936},
    {"qwen2-32b", "qwen2", 5120, 27648, 64, 40, 8, 128, 152064},
    {"qwen3-0.6b", "qwen3", 1024, 3072, 28, 16, 8, 128, 151936},
    {"qwen3-30b-a3b", "qwen3moe", 2048, 768, 48, 32, 4, 128, 151936, 128, 8},
});

// Every tensor repeats one run of random weights. Its number of blocks is prime, so that rows differ.
constexpr size_t pattern_weights = 8191 * 32;

const std::vector<std::byte>& pattern(WeightType type) {
  static const auto patterns = [] {
    std::minstd_rand random;
    std::vector<float> values(pattern_weights);
    for (float& value : values) value = static_cast<float>(random() % 2001) / 25000 - 0.04F;
    std::map<WeightType, std::vector<std::byte>> all;
    for (const WeightType each :
         {WeightType::f32, WeightType::f16, WeightType::q8_0, WeightType::q4_0, WeightType::mxfp4}) {
      all[each].resize(file_bytes(each, values.size()));
      quantize(each, values, all[each].data());
    }
    return all;
  }();
  return patterns.at(type);
}

const KnownShape& find_shape(std::string_view name) {
  const auto found = std::ranges::find(shapes, name, &KnownShape::name);
  if (found != shapes.end()) return *found;
  throw ModelError(fmt::format("there is no shape {}; choose from {}", quote(name),
                               list_names(shapes, &KnownShape::name)));
}

ModelKeys keys_of(const KnownShape& known) {
  ModelKeys keys;
  keys.architecture = known.architecture;
  keys.set_count("embedding_length", known.width);
  keys.set_count("feed_forward_length", known.ffn_width);
  keys.set_count("block_count", known.layers);
  keys.set_count("attention.head_count", known.heads);
  keys.set_count("attention.head_count_kv", known.kv_heads);
  keys.set_count("attention.key_length", known.head_size);
  keys.set_count("vocab_size", known.vocab_size);
  keys.set_count("expert_count", known.experts);
  keys.set_count("expert_used_count", known.experts_used);
  keys.set_count("context_length", 131072);
  keys.set_number("attention.layer_norm_rms_epsilon", 1e-5);
  return keys;
}

}  // namespace

ModelDescription synthetic_model(std::string_view shape, WeightType type) {
  ModelDescription model = synthetic_model(keys_of(find_shape(shape)), type);
  model.name = fmt::format("{} {}", shape, type_info(type).name);
  return model;
}

ModelDescription synthetic_model(ModelKeys keys, WeightType type) {
  ModelDescription model{.keys = std::move(keys)};
  model.spec = describe_model(model.keys, RopePairs::adjacent);
  for (const TensorSpec& tensor : tensors_of(model.spec)) {
    const WeightType own_type = tensor.precision == Precision::exact ? WeightType::f32 : type;
    // The offset keeps tensors of one shape from being equal.
    model.tensors[tensor.id] = {own_type, own_type, tensor.shape, nullptr, model.tensors.size() * 97 * 32};
  }
  return model;
}

void synthetic_rows(const Tensor& tensor, size_t first, size_t count, std::byte* out) {
  const std::vector<std::byte>& source = pattern(tensor.type);
  size_t from = file_bytes(tensor.type, (tensor.offset + first * tensor.shape.columns) % pattern_weights);
  for (size_t left = file_bytes(tensor.type, count * tensor.shape.columns); left > 0; from = 0) {
    const size_t bytes = std::min(left, source.size() - from);
    out = std::copy_n(&source[from], bytes, out);
    left -= bytes;
  }
}

}  // namespace bramble
