#include "engine/formats/hugging_face/safetensors.h"

#include "engine/io/file.h"
#include "engine/io/parsing.h"

namespace bramble {
namespace {

constexpr uint64_t length_bytes = 8;
constexpr uint64_t largest_header = 100'000'000;  // the format's own limit

WeightType read_type(const std::string& name, const std::string& dtype) {
  for (const WeightType type : {WeightType::f32, WeightType::f16, WeightType::bf16}) {
    if (type_info(type).name == dtype) return type;
  }
  refuse("the tensor {} has the type {}, which is not supported; supported in safetensors: F32, F16, BF16",
         quote(name), quote(dtype));
}

}  // namespace

bool is_safetensors(std::string_view head) {
  return head.size() > length_bytes && head[length_bytes] == '{' &&
         ByteReader(head).read<uint64_t>() <= largest_header;
}

uint64_t safetensors_data_offset(std::string_view head) {
  if (!is_safetensors(head)) refuse_content("a safetensors file", head);
  return length_bytes + ByteReader(head).read<uint64_t>();
}

NamedTensors parse_safetensors(std::string_view header) {
  const uint64_t data_offset = safetensors_data_offset(header);
  require_bytes(0, data_offset, header.size());
  NamedTensors tensors;
  for (const auto& [name, entry] :
       CheckedJson::parse(header.substr(length_bytes, data_offset - length_bytes)).members()) {
    // Older encoders keep the numbers of their positions, as integers.
    if (name == "__metadata__" || name.ends_with("embeddings.position_ids")) continue;
    NamedTensor& tensor = tensors[name];
    if (is_of_tower(name)) continue;  // only its name is needed, and it may have any type
    const std::string dtype = entry["dtype"].string();
    tensor.is_bytes = dtype == "U8" && (name.ends_with("_blocks") || name.ends_with("_scales"));
    if (!tensor.is_bytes) tensor.type = read_type(name, dtype);
    for (const CheckedJson& size : entry["shape"].items()) tensor.dimensions.push_back(size.count());
    const std::vector<CheckedJson> range = entry["data_offsets"].items();
    const uint64_t bytes = stored_bytes(name, tensor);
    if (range.size() != 2 || range[1].count() - range[0].count() != bytes) {
      refuse("expected {} bytes for the tensor {}, found the range {}", bytes, quote(name),
             quote(entry["data_offsets"].dump()));
    }
    tensor.offset = range[0].count();
  }
  return tensors;
}

void join_mxfp4(NamedTensors& tensors) {
  constexpr std::string_view ending = "_blocks";
  NamedTensors joined;
  for (const auto& [name, blocks] : tensors) {
    if (!blocks.is_bytes || !name.ends_with(ending)) continue;
    const std::string stem = name.substr(0, name.size() - ending.size());
    const auto scales = tensors.find(stem + "_scales");
    if (scales == tensors.end()) refuse("the tensor {} is missing", quote(stem + "_scales"));
    std::vector<uint64_t> dimensions = scales->second.dimensions;
    dimensions.push_back(16);
    if (!scales->second.is_bytes || dimensions.size() < 3 || blocks.dimensions != dimensions) {
      refuse("expected a byte of scale for each 16 bytes of the tensor {}", quote(name));
    }
    dimensions.pop_back();
    dimensions.back() *= 32;
    joined[stem] = {WeightType::mxfp4, dimensions, blocks.offset,
                    blocks.file,       false,      std::make_shared<const NamedTensor>(scales->second)};
  }
  for (const auto& [stem, tensor] : joined) {
    tensors.erase(stem + "_blocks");
    tensors.erase(stem + "_scales");
    if (!tensors.emplace(stem, tensor).second) refuse("the tensor {} is listed twice", quote(stem));
  }
}

std::set<std::string> safetensors_shards(const CheckedJson& index) {
  std::set<std::string> shards;
  for (const auto& [name, shard] : index["weight_map"].members()) shards.insert(shard.string());
  for (const std::string& shard : shards) {
    if (!is_contained_path(shard)) refuse("the shard {} lies outside the model's folder", quote(shard));
  }
  return shards;
}

}  // namespace bramble
