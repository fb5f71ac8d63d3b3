#include "engine/formats/named_tensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "engine/io/file.h"
#include "engine/io/parsing.h"
#include "engine/spec/family.h"

namespace bramble {
namespace {

// Tables that follow from the RoPE settings, and vision towers.
bool is_harmless(std::string_view name) {
  constexpr std::string_view towers[] = {"v.", "mm.", "vision_tower.", "multi_modal_projector."};
  if (name.starts_with("model.")) name.remove_prefix(6);
  return name.find(".rotary_emb.") != std::string_view::npos ||
         std::ranges::any_of(towers, [&](std::string_view tower) { return name.starts_with(tower); });
}

void add_biases_if_present(const NamedTensors& tensors, Naming naming, ModelDescription& model) {
  ModelSpec biased = model.spec;
  for_each_attention(biased, [](AttentionSpec& attention, size_t /*layer*/) { attention.qkv_bias = true; });
  const std::vector<TensorSpec> table = tensors_of(biased);
  const auto bias =
      std::ranges::find(table, Role::query_bias, [](const TensorSpec& one) { return one.id.role; });
  const TensorNames names(family_named(model.keys.architecture).tensor_names, table, naming);
  if (bias != table.end() && tensors.contains(names.places_of(*bias)[0].name)) model.spec = std::move(biased);
}

}  // namespace

uint64_t stored_bytes(const std::string& name, const NamedTensor& tensor) {
  constexpr uint64_t most_weights = uint64_t{1} << 48;
  uint64_t weights = 1;
  for (const uint64_t size : tensor.dimensions) {
    if (size != 0 && weights > most_weights / size) {
      refuse("the tensor {} has the impossible shape {}", quote(name), tensor.dimensions);
    }
    weights *= size;
  }
  const WeightTypeInfo& type = type_info(tensor.type);
  const uint64_t columns = tensor.dimensions.empty() ? 1 : tensor.dimensions.back();
  if (columns % type.block_weights != 0) {
    refuse("the tensor {} has rows of {} weights; {} needs a multiple of {}", quote(name), columns, type.name,
           type.block_weights);
  }
  return file_bytes(tensor.type, weights);
}

void add_tensors(NamedTensors& all, NamedTensors found, const std::shared_ptr<const File>& file,
                 uint64_t data_offset) {
  uint64_t data_bytes = 0;
  for (auto& [name, tensor] : found) {
    if (tensor.offset >= uint64_t{1} << 62) refuse("the tensor {} has an impossible offset", quote(name));
    data_bytes = std::max(data_bytes, tensor.offset + stored_bytes(name, tensor));
    tensor.offset += data_offset;
    tensor.file = file;
  }
  if (!found.empty()) require_bytes(data_offset, data_bytes, file->size());
  all.merge(found);
  if (!found.empty()) refuse("the tensor {} is in another part too", quote(found.begin()->first));
}

void assign_roles(const NamedTensors& tensors, Naming naming, ModelDescription& model) {
  add_biases_if_present(tensors, naming, model);
  const std::vector<TensorSpec> table = tensors_of(model.spec);
  const TensorNames names(family_named(model.keys.architecture).tensor_names, table, naming);
  std::set<std::string> used;
  for (const TensorSpec& wanted : table) {
    const std::vector<TensorPlace> places = names.places_of(wanted);
    const auto place =
        std::ranges::find_if(places, [&](const TensorPlace& one) { return tensors.contains(one.name); });
    if (place == places.end()) refuse("the tensor '{}' is missing", places[0].name);
    const NamedTensor& tensor = tensors.at(place->name);
    if (tensor.dimensions != place->dimensions) {
      refuse("expected the shape {} for the tensor '{}', found {}", place->dimensions, place->name,
             tensor.dimensions);
    }
    const uint64_t offset = tensor.offset + file_bytes(tensor.type, place->first_row * wanted.shape.columns);
    model.tensors[wanted.id] = {tensor.type, tensor.type, wanted.shape, tensor.file, offset};
    if (model.tensors.at({wanted.id.role, wanted.id.layer, 0}).type != tensor.type) {
      refuse("the tensor '{}' differs in type from the layer's other experts", place->name);
    }
    used.insert(place->name);
  }
  for (const auto& [name, tensor] : tensors) {
    if (used.contains(name) || is_harmless(name)) continue;
    refuse(
        "the tensor {} is not supported in the architecture '{}', and leaving it out would change the model",
        quote(name), model.keys.architecture);
  }
}

}  // namespace bramble
