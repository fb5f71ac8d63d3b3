#include "engine/spec/family.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/io/parsing.h"
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

const std::vector<Family>& families() {
  static const std::vector<Family> all = list_families();
  return all;
}

const Family& family_of_model_type(std::string_view model_type) {
  std::vector<std::string_view> supported;
  for (const Family& family : families()) {
    if (std::ranges::count(family.model_types, model_type) > 0) return family;
    supported.insert(supported.end(), family.model_types.begin(), family.model_types.end());
  }
  refuse("the architecture {} is not supported; supported: {}", quote(model_type),
         fmt::join(supported, ", "));
}

}  // namespace

const Family& family_named(std::string_view name) {
  const auto found = std::ranges::find_if(families(), [&](const Family& family) {
    return name == family.name || (name == family.other_name && !name.empty());
  });
  if (found != families().end()) return *found;
  refuse("the architecture {} is not supported; supported: {}", quote(name),
         list_names(families(), &Family::name));
}

ModelKeys keys_from_config(const CheckedJson& config) {
  const Family& family = family_of_model_type(config["model_type"].string());
  if (const CheckedJson quantization = config["quantization_config"]; !quantization.is_null()) {
    if (const std::string method = quantization["quant_method"].string("an unnamed method");
        method != "mxfp4") {
      refuse("weights quantised with {} are not supported; use the unquantised model or a GGUF",
             quote(method));
    }
  }
  const CheckedJson text_config =
      config["text_config"].or_else(config).with_defaults(CheckedJson::parse(family.config_defaults));
  ModelKeys keys;
  keys.architecture = family.name;
  if (!family.is_encoder) convert_usual_config(text_config, family.activation, keys);
  if (family.convert_config != nullptr) family.convert_config(text_config, keys);
  return keys;
}

ModelSpec describe_model(ModelKeys& keys, RopePairs pairs) {
  const Family& family = family_named(keys.architecture);
  for (const auto& [alias, key] : family.key_aliases) {
    if (keys.has(alias)) keys.values.try_emplace(key, keys.values.at(alias));
  }
  spell_out_defaults(keys);
  const uint64_t head_size = keys.count("attention.key_length");
  if (const uint64_t turning = keys.count("rope.dimension_count");
      turning != head_size && !family.has_partial_rope) {
    refuse("partial rotary embedding is not supported in the architecture '{}': it turns {} of {} dimensions",
           family.name, turning, head_size);
  }
  ModelSpec spec = family.describe(keys);
  for (RopeSpec& rope : spec.ropes) rope.pairs = pairs;
  spec.pooling = usual_pooling(keys, spec);
  validate(spec);
  keys.drop_unread();
  return spec;
}

}  // namespace bramble
