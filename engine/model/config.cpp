#include "engine/model/config.h"

#include <stdexcept>

namespace bramble {
namespace {

constexpr size_t roles = static_cast<size_t>(Role::down) + 1;

size_t type_index(TensorId id) {
  return id.layer * roles + static_cast<size_t>(id.role);
}

}  // namespace

WeightType ModelConfig::type_of(TensorId id) const {
  return types[type_index(id)];
}

ModelConfig config_of(const ModelDescription& model) {
  ModelConfig config{model.hyper, std::vector<WeightType>(model.hyper.layers * roles)};
  for (const auto& [id, tensor] : model.tensors) config.types[type_index(id)] = tensor.type;
  return config;
}

void validate(const ModelConfig& config) {
  validate(config.hyper);
  if (config.context == 0 || config.context > max_context || config.spare_positions > max_spare_positions ||
      config.batch_size == 0 || config.batch_size > max_batch_size ||
      config.types.size() != config.hyper.layers * roles) {
    throw std::invalid_argument("the context, the batch size or the list of tensors is out of range");
  }
  for (const TensorId id : tensor_ids(config.hyper)) {
    const auto type = weight_type_from_id(static_cast<uint32_t>(config.type_of(id)));
    if (!type || shape_of(config.hyper, id.role).columns % type_info(*type).block_weights != 0) {
      throw std::invalid_argument("a tensor's type is unknown or does not suit its shape");
    }
  }
}

}  // namespace bramble
