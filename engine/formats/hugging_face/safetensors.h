// The safetensors container: the length of a JSON header in eight bytes, the header, then the data.
// Everything here throws std::invalid_argument.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "engine/formats/named_tensors.h"
#include "engine/io/checked_json.h"

namespace bramble {

// `head` is the start of a file, nine bytes or more.
bool is_safetensors(std::string_view head);
uint64_t safetensors_data_offset(std::string_view head);

// `header` is the file up to its data offset, from which the tensors' offsets count.
NamedTensors parse_safetensors(std::string_view header);

// Makes one tensor X of each pair X_blocks and X_scales.
void join_mxfp4(NamedTensors& tensors);

// The files that a model.safetensors.index.json names.
std::set<std::string> safetensors_shards(const CheckedJson& index);

}  // namespace bramble
