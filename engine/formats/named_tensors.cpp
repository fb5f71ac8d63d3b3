#include "engine/formats/named_tensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "engine/io/file.h"
#include "engine/io/parsing.h"

namespace bramble {
namespace {

struct RoleNames {
  Role role;
  std::string_view gguf;
  std::string_view hugging_face;
};

// {0} is the layer and {1} the expert.
constexpr auto dense_names = std::to_array<RoleNames>({
    {Role::embedding, "token_embd.weight", "model.embed_tokens.weight"},
    {Role::output_norm, "output_norm.weight", "model.norm.weight"},
    {Role::output, "output.weight", "lm_head.weight"},
    {Role::attention_norm, "blk.{0}.attn_norm.weight", "model.layers.{0}.input_layernorm.weight"},
    {Role::query, "blk.{0}.attn_q.weight", "model.layers.{0}.self_attn.q_proj.weight"},
    {Role::key, "blk.{0}.attn_k.weight", "model.layers.{0}.self_attn.k_proj.weight"},
    {Role::value, "blk.{0}.attn_v.weight", "model.layers.{0}.self_attn.v_proj.weight"},
    {Role::query_bias, "blk.{0}.attn_q.bias", "model.layers.{0}.self_attn.q_proj.bias"},
    {Role::key_bias, "blk.{0}.attn_k.bias", "model.layers.{0}.self_attn.k_proj.bias"},
    {Role::value_bias, "blk.{0}.attn_v.bias", "model.layers.{0}.self_attn.v_proj.bias"},
    {Role::query_norm, "blk.{0}.attn_q_norm.weight", "model.layers.{0}.self_attn.q_norm.weight"},
    {Role::key_norm, "blk.{0}.attn_k_norm.weight", "model.layers.{0}.self_attn.k_norm.weight"},
    {Role::attention_output, "blk.{0}.attn_output.weight", "model.layers.{0}.self_attn.o_proj.weight"},
    {Role::ffn_norm, "blk.{0}.ffn_norm.weight", "model.layers.{0}.post_attention_layernorm.weight"},
    {Role::router, "blk.{0}.ffn_gate_inp.weight", "model.layers.{0}.mlp.gate.weight"},
    {Role::gate, "blk.{0}.ffn_gate.weight", "model.layers.{0}.mlp.gate_proj.weight"},
    {Role::up, "blk.{0}.ffn_up.weight", "model.layers.{0}.mlp.up_proj.weight"},
    {Role::down, "blk.{0}.ffn_down.weight", "model.layers.{0}.mlp.down_proj.weight"},
});
constexpr auto expert_names = std::to_array<RoleNames>({
    {Role::gate, "blk.{0}.ffn_gate_exps.weight", "model.layers.{0}.mlp.experts.{1}.gate_proj.weight"},
    {Role::up, "blk.{0}.ffn_up_exps.weight", "model.layers.{0}.mlp.experts.{1}.up_proj.weight"},
    {Role::down, "blk.{0}.ffn_down_exps.weight", "model.layers.{0}.mlp.experts.{1}.down_proj.weight"},
});

bool is_expert(const Hyperparameters& hyper, Role role) {
  return hyper.experts > 0 && std::ranges::find(expert_names, role, &RoleNames::role) != expert_names.end();
}

// Tables that follow from the RoPE settings, and vision towers.
bool is_harmless(std::string_view name) {
  return name == "rope_freqs.weight" || name.find(".rotary_emb.") != std::string_view::npos ||
         name.starts_with("v.") || name.starts_with("mm.");
}

// The rows of one named tensor that play a role.
struct Place {
  std::string name;
  std::vector<uint64_t> dimensions;
  size_t first_row = 0;
};

Place place_of(const Hyperparameters& hyper, TensorId id, const NamedTensors& tensors, Naming naming) {
  const auto [rows, columns] = shape_of(hyper, id.role);
  std::string name = tensor_name(hyper, id, naming);
  if (is_vector(id.role)) return {name, {columns}};
  if (id.role == Role::output && !tensors.contains(name)) {
    name = tensor_name(hyper, {Role::embedding}, naming);
  }
  if (!is_expert(hyper, id.role)) return {name, {rows, columns}};
  if (naming == Naming::gguf) return {name, {hyper.experts, rows, columns}, id.expert * rows};

  // transformers 5 can save all experts in one tensor, each one's gate followed by its up.
  const size_t parts = id.role == Role::down ? 1 : 2;
  const std::string fused =
      fmt::format("model.layers.{}.mlp.experts.{}", id.layer, parts == 1 ? "down_proj" : "gate_up_proj");
  if (!tensors.contains(fused)) return {name, {rows, columns}};
  const size_t part = id.expert * parts + (id.role == Role::up ? 1 : 0);
  return {fused, {hyper.experts, parts * rows, columns}, part * rows};
}

}  // namespace

std::string tensor_name(const Hyperparameters& hyper, TensorId id, Naming naming) {
  const RoleNames& names = is_expert(hyper, id.role)
                               ? *std::ranges::find(expert_names, id.role, &RoleNames::role)
                               : *std::ranges::find(dense_names, id.role, &RoleNames::role);
  const std::string_view pattern = naming == Naming::gguf ? names.gguf : names.hugging_face;
  return fmt::format(fmt::runtime(pattern), id.layer, id.expert);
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

std::map<TensorId, Tensor> assign_roles(const Hyperparameters& hyper, const NamedTensors& tensors,
                                        Naming naming) {
  std::map<TensorId, Tensor> assigned;
  std::set<std::string_view> used;
  for (const TensorId id : tensor_ids(hyper)) {
    const Place place = place_of(hyper, id, tensors, naming);
    const auto found = tensors.find(place.name);
    if (found == tensors.end()) refuse("the tensor '{}' is missing", place.name);
    const NamedTensor& tensor = found->second;
    if (tensor.dimensions != place.dimensions) {
      refuse("expected the shape {} for the tensor '{}', found {}", place.dimensions, place.name,
             tensor.dimensions);
    }
    const Shape shape = shape_of(hyper, id.role);
    const uint64_t offset = tensor.offset + file_bytes(tensor.type, place.first_row * shape.columns);
    assigned[id] = {tensor.type, tensor.type, shape, tensor.file, offset};
    if (assigned.at({id.role, id.layer, 0}).type != tensor.type) {
      refuse("the tensor '{}' differs in type from the layer's other experts", place.name);
    }
    used.insert(found->first);
  }
  for (const auto& [name, tensor] : tensors) {
    if (used.contains(name) || is_harmless(name)) continue;
    refuse(
        "the tensor {} is not supported, and leaving it out would change the model; supported: RMS norms, "
        "attention with Q, K and V biases, and gated feed-forward layers or routed experts without biases",
        quote(name));
  }
  return assigned;
}

}  // namespace bramble
