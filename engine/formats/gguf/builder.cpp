#include "engine/formats/gguf/builder.h"

namespace bramble {

void GgufBuilder::add_tensor(const std::string& name, WeightType type,
                             const std::vector<uint64_t>& dimensions) {
  ++tensor_count_;
  append(tensors_, name);
  append(tensors_, static_cast<uint32_t>(dimensions.size()));
  for (size_t i = dimensions.size(); i > 0; --i) append(tensors_, dimensions[i - 1]);
  append(tensors_, type);
  append(tensors_, data_bytes_);
  data_bytes_ += stored_bytes(name, {type, dimensions});
  data_bytes_ += padding(data_bytes_).size();
}

std::string GgufBuilder::header() const {
  constexpr uint32_t version = 3;
  std::string bytes(gguf_magic);
  append(bytes, version);
  append(bytes, tensor_count_);
  append(bytes, key_count_);
  bytes.append(keys_).append(tensors_);
  bytes += padding(bytes.size());
  return bytes;
}

std::string GgufBuilder::padding(uint64_t bytes_before) {
  return std::string(-bytes_before % gguf_default_alignment, '\0');
}

}  // namespace bramble
