#include "engine/model/config.h"

#include <stdexcept>

namespace bramble {
namespace {

constexpr size_t roles = static_cast<size_t>(Role::count);

size_t type_index(TensorId id) {
  return id.layer * roles + static_cast<size_t>(id.role);
}

}  // namespace

WeightType ModelConfig::type_of(TensorId id) const {
  return types[type_index(id)];
}

// Files keep a router in floats. Every rank reads it whole for each token, and its input would travel as
// floats too. Beside quantised experts, eight bits are as good.
WeightType ModelConfig::held_type_of(const TensorSpec& tensor) const {
  const WeightType type = type_of(tensor.id);
  const bool shrinks =
      tensor.is_router && !is_quantized(type) && is_quantized(type_of({Role::gate, tensor.id.layer}));
  return shrinks ? WeightType::q8_0 : type;
}

ModelConfig config_of(const ModelDescription& model, bool keeps_draft_head) {
  ModelConfig config{model.spec, std::vector<WeightType>(model.spec.layers.size() * roles)};
  for (const auto& [id, tensor] : model.tensors) config.types[type_index(id)] = tensor.type;
  if (!keeps_draft_head) drop_draft_head(config.spec);
  config.types.resize(config.spec.layers.size() * roles);
  return config;
}

void refuse_to_write_text(const ModelDescription& model) {
  const char* kind = model.spec.pooling.method == Pooling::rank ? "a reranker" : "an embedding model";
  throw ModelError(model.name + " is " + kind + "; this needs a model that writes text");
}

void validate(const ModelConfig& config) {
  validate(config.spec);
  if (config.context == 0 || config.context > max_context || config.spare_positions > max_spare_positions ||
      config.batch_size == 0 || config.batch_size > max_batch_size ||
      config.types.size() != config.spec.layers.size() * roles) {
    throw std::invalid_argument("the context, the batch size or the list of tensors is out of range");
  }
  for (const TensorSpec& tensor : distinct_tensors_of(config.spec)) {
    const auto type = weight_type_from_id(static_cast<uint32_t>(config.type_of(tensor.id)));
    if (!type || tensor.shape.columns % type_info(*type).block_weights != 0) {
      throw std::invalid_argument("a tensor's type is unknown or does not suit its shape");
    }
  }
}

}  // namespace bramble
