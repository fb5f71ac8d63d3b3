#include "engine/formats/hugging_face/config.h"

#include "engine/spec/family.h"

namespace bramble {

ModelDescription describe_hf_config(const CheckedJson& config) {
  ModelDescription model{.keys = keys_from_config(config)};
  model.spec = describe_model(model.keys, RopePairs::halves);
  return model;
}

}  // namespace bramble
