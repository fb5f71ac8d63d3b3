#include "engine/formats/named_tensors.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "engine/formats/converted_tensor.h"
#include "engine/io/file.h"
#include "engine/io/parsing.h"
#include "engine/spec/family.h"

namespace bramble {
namespace {

// Qwen's layers that predict further tokens, which follow the others in llama.cpp's files.
bool is_of_draft_head(std::string_view name, const NamedTensors& tensors) {
  if (name.starts_with("mtp.") || name.starts_with("model.mtp.")) return true;
  const std::string block(name.substr(0, name.find('.', 4)));
  return name.starts_with("blk.") && tensors.contains(block + ".nextn.eh_proj.weight");
}

// The heads that an encoder was trained with, which no embedding passes through.
bool is_of_training_head(std::string_view name) {
  return name.starts_with("pooler.") || name.starts_with("cls.predictions.") ||
         name.starts_with("cls.seq_relationship.") || name.starts_with("lm_head.");
}

std::vector<uint64_t> without_ones(std::vector<uint64_t> dimensions) {
  std::erase(dimensions, 1);
  return dimensions;
}

Tensor take_tensor(const NamedTensor& tensor, const TensorPlace& place, const TensorSpec& wanted,
                   TensorConversion conversion) {
  conversion.is_transposed &= !tensor.scales;
  std::vector<uint64_t> expected = place.dimensions;
  if (conversion.is_transposed) std::swap(expected.rbegin()[0], expected.rbegin()[1]);
  expected[0] += conversion.skipped_rows;
  if (without_ones(tensor.dimensions) != without_ones(expected)) {
    refuse("expected the shape {} for the tensor '{}', found {}", expected, place.name, tensor.dimensions);
  }
  if (tensor.is_bytes || (tensor.scales && (wanted.is_vector || conversion.source_column))) {
    refuse("the tensor '{}' is quantised in a way that is not supported", place.name);
  }
  const size_t before =
      (place.first_row + conversion.skipped_rows) * (wanted.is_vector ? 1 : wanted.shape.columns);
  if (wanted.shape.columns % type_info(tensor.type).block_weights != 0) {
    refuse("the tensor '{}' cannot have the type {}", place.name, type_info(tensor.type).name);
  }
  Tensor taken{tensor.type, tensor.type, wanted.shape, tensor.file,
               tensor.offset + file_bytes(tensor.type, before)};
  if (conversion.is_needed() || tensor.scales) {
    convert_on_read(taken, tensor, place.first_row, wanted.is_vector, conversion);
  }
  return taken;
}

// A layer that shares keys and values may still have the tensors for its own.
std::set<std::string> names_of_borrowed(const ModelDescription& model, Naming naming) {
  ModelSpec owning = model.spec;
  for_each_attention(owning,
                     [](AttentionSpec& attention, size_t /*layer*/) { attention.borrows_kv = false; });
  const std::vector<TensorSpec> table = tensors_of(owning);
  const TensorNames names(family_named(model.keys.architecture).tensor_names, table, naming);
  std::set<std::string> found;
  for (const TensorSpec& tensor : table) {
    if (!model.tensors.contains(tensor.id)) found.insert(names.places_of(tensor)[0].name);
  }
  return found;
}

void check_unused(const NamedTensors& tensors, const std::set<std::string>& used,
                  const ModelDescription& model) {
  size_t of_towers = 0;
  for (const auto& [name, tensor] : tensors) {
    const bool follows_from_rope = name.find(".rotary_emb.") != std::string::npos;
    if (used.contains(name) || follows_from_rope || is_of_draft_head(name, tensors)) continue;
    if (model.spec.encoder && is_of_training_head(name)) continue;
    if (!is_of_tower(name)) {
      refuse(
          "the tensor {} is not supported in the architecture '{}', and leaving it out would change the "
          "model",
          quote(name), model.keys.architecture);
    }
    ++of_towers;
  }
  if (of_towers == 0) return;
  spdlog::info("running the text model only, and skipping {} tensors for images or audio", of_towers);
}

void add_biases_if_present(const NamedTensors& tensors, Naming naming, ModelDescription& model) {
  ModelSpec biased = model.spec;
  for_each_attention(biased, [](AttentionSpec& attention, size_t /*layer*/) {
    attention.qkv_bias |= !attention.output_gate;
  });
  const std::vector<TensorSpec> table = tensors_of(biased);
  const auto bias =
      std::ranges::find(table, Role::query_bias, [](const TensorSpec& one) { return one.id.role; });
  const TensorNames names(family_named(model.keys.architecture).tensor_names, table, naming);
  if (bias != table.end() && tensors.contains(names.places_of(*bias)[0].name)) model.spec = std::move(biased);
}

// Takes those that the model still lacks, and returns their names.
std::set<std::string> take_tensors(const NamedTensors& tensors, Naming naming, ModelDescription& model) {
  const std::vector<TensorSpec> table = tensors_of(model.spec);
  const Family& family = family_named(model.keys.architecture);
  const TensorNames names(family.tensor_names, table, naming);
  std::set<std::pair<std::string, size_t>> taken;  // names, with a first row
  for (const TensorSpec& wanted : table) {
    if (model.tensors.contains(wanted.id)) continue;
    const std::vector<TensorPlace> places = names.places_of(wanted);
    const auto place =
        std::ranges::find_if(places, [&](const TensorPlace& one) { return tensors.contains(one.name); });
    // Only the output may be another's too.
    if (place == places.end() ||
        (!taken.emplace(place->name, place->first_row).second && wanted.id.role != Role::output)) {
      refuse("the tensor '{}' is missing", places[0].name);
    }
    const bool may_differ = naming == Naming::transformers && family.convert_tensor != nullptr;
    const Tensor& tensor = model.tensors[wanted.id] =
        take_tensor(tensors.at(place->name), *place, wanted,
                    may_differ ? family.convert_tensor(model.spec, wanted) : TensorConversion());
    if (model.tensors.at({wanted.id.role, wanted.id.layer, 0}).type != tensor.type) {
      refuse("the tensor '{}' differs in type from the layer's other experts", place->name);
    }
  }
  std::set<std::string> used;
  for (const auto& [name, first_row] : taken) used.insert(name);
  return used;
}

// The model writes the same text without its head, so a faulty one is only left out.
void add_draft_head_if_present(const NamedTensors& tensors, Naming naming, ModelDescription& model) {
  std::optional<LayerSpec> layer;
  for_each_attention(model.spec,
                     [&](AttentionSpec& /*attention*/, size_t index) { layer = model.spec.layers[index]; });
  const auto is_of_head = [&](const auto& tensor) { return is_of_draft_head(tensor.first, tensors); };
  if (!family_named(model.keys.architecture).may_have_draft_head || !layer ||
      std::ranges::none_of(tensors, is_of_head)) {
    return;
  }
  // The first token has no state before it.
  std::get<AttentionSpec>(layer->mixer).skips_first = true;
  model.spec.layers.push_back(*layer);
  model.spec.has_draft_head = true;
  try {
    validate(model.spec);
    take_tensors(tensors, naming, model);
  } catch (const std::invalid_argument& error) {
    spdlog::warn("going on without the model's draft head: {}", error.what());
    drop_draft_head(model.spec);
    std::erase_if(model.tensors,
                  [&](const auto& tensor) { return tensor.first.layer >= model.spec.layers.size(); });
  }
}

}  // namespace

bool is_of_tower(std::string_view name) {
  constexpr std::string_view towers[] = {"v.",
                                         "a.",
                                         "mm.",
                                         "visual.",
                                         "vision_tower.",
                                         "audio_tower.",
                                         "vision_embedder.",
                                         "embed_vision.",
                                         "embed_audio.",
                                         "multi_modal_projector."};
  if (name.starts_with("model.")) name.remove_prefix(6);
  return std::ranges::any_of(towers, [&](std::string_view tower) { return name.starts_with(tower); });
}

uint64_t stored_bytes(const std::string& name, const NamedTensor& tensor) {
  constexpr uint64_t most_weights = uint64_t{1} << 48;
  uint64_t weights = 1;
  for (const uint64_t size : tensor.dimensions) {
    if (size != 0 && weights > most_weights / size) {
      refuse("the tensor {} has the impossible shape {}", quote(name), tensor.dimensions);
    }
    weights *= size;
  }
  if (tensor.is_bytes) return weights;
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
  std::set<std::string> used = take_tensors(tensors, naming, model);
  used.merge(names_of_borrowed(model, naming));
  check_unused(tensors, used, model);
  add_draft_head_if_present(tensors, naming, model);
}

}  // namespace bramble
