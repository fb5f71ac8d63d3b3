#include "engine/formats/sampling_advice.h"

#include <algorithm>

namespace bramble {

SamplingAdvice read_sampling_advice(const CheckedJson& object, const char* SamplingKey::* spelling) {
  SamplingAdvice advice;
  for (const SamplingKey& key : sampling_keys) {
    const CheckedJson value = object[key.*spelling];
    if (!value.is_null()) advice[key.name] = static_cast<float>(std::clamp(value.number(), -1e9, 1e9));
  }
  return advice;
}

}  // namespace bramble
