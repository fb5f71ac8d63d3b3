#include "engine/formats/synthetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>

#include "engine/formats/shapes.h"
#include "engine/kernels/convert.h"
#include "engine/spec/family.h"

namespace bramble {
namespace {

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

}  // namespace

ModelDescription synthetic_model(std::string_view shape, WeightType type) {
  ModelDescription model = synthetic_model(keys_of_shape(shape), type);
  model.name = fmt::format("{} {}", shape, type_info(type).name);
  return model;
}

ModelDescription synthetic_model(ModelKeys keys, WeightType type) {
  ModelDescription model{.keys = std::move(keys)};
  model.spec = describe_model(model.keys, family_named(model.keys.architecture).gguf_rope_pairs);
  for (const TensorSpec& tensor : tensors_of(model.spec)) {
    WeightType own_type = type;
    // gpt-oss was trained with such experts, and its quantised files all keep them.
    if (tensor.experts > 0 && model.keys.architecture == "gpt-oss" && is_quantized(type)) {
      own_type = WeightType::mxfp4;
    }
    if (tensor.precision == Precision::exact) own_type = WeightType::f32;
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
