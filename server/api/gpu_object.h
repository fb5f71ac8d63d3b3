// What /cluster, bench and plan all say of a node's GPU.
#pragma once

#include <nlohmann/json.hpp>

#include "engine/model/plan.h"

namespace bramble {

// Null if it runs no layer.
inline nlohmann::ordered_json gpu_object(const std::string& name, Range layers, uint64_t weight_bytes) {
  if (layers.size() == 0) return nullptr;
  return {{"name", name},
          {"first_layer", layers.begin},
          {"layers", layers.size()},
          {"weight_bytes", weight_bytes}};
}

}  // namespace bramble
