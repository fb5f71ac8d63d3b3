#include <array>

#include "engine/formats/dllama/header.h"
#include "engine/spec/family.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

constexpr uint32_t model_magic = 0x0A00ABCD;
constexpr uint32_t first_architecture = 0xABCD00;  // it and the next were also the older format's magic

enum class Key {
  version,
  architecture,
  width,
  ffn_width,
  layers,
  heads,
  kv_heads,
  experts,
  experts_used,
  vocab_size,
  context,
  activation,
  rope_base,
  weight_type,
  rope_factor,
  rope_low_factor,
  rope_high_factor,
  rope_original_context,
  rope_type,
  head_size,
  epsilon,
  expert_width,
  count
};
using Header = DllamaHeader<Key>;

enum RopeType : uint32_t { adjacent, halves, adjacent_llama3 };

const Family& read_family(const Header& header) {
  constexpr auto names = std::to_array<std::string_view>({"llama", "qwen3", "qwen3moe"});
  const uint32_t id = header.get(Key::architecture);
  if (id - first_architecture >= names.size()) {
    refuse("the architecture {:#x} is not supported; supported in .m files: llama, qwen3, qwen3moe", id);
  }
  return family_named(names[id - first_architecture]);
}

WeightType read_weight_type(const Header& header) {
  constexpr std::array types = {WeightType::f32, WeightType::f16, WeightType::q4_0, WeightType::q8_0};
  const uint32_t id = header.get(Key::weight_type);
  if (id >= types.size()) {
    refuse("the weight type {} is not supported; supported in .m files: F32, F16, Q4_0, Q8_0", id);
  }
  return types[id];
}

ModelKeys read_keys(const Header& header, const Family& family) {
  if (const uint32_t activation = header.get(Key::activation, 1); activation != 1) {
    refuse("the activation {} is not supported; supported: silu",
           activation == 0 ? "gelu" : std::to_string(activation));
  }
  const uint32_t epsilon = header.get(Key::epsilon, 5);
  if (epsilon != 5 && epsilon != 6) {
    refuse("expected 5 or 6 for the norm epsilon's exponent, found {}", epsilon);
  }
  ModelKeys keys;
  keys.architecture = family.name;
  const auto copy = [&](const char* name, Key key) { keys.set_count(name, header.get(key)); };
  const bool has_experts = header.get(Key::experts, 0) > 0;
  copy("embedding_length", Key::width);
  copy("feed_forward_length", family.name == "qwen3moe" ? Key::expert_width : Key::ffn_width);
  copy("block_count", Key::layers);
  copy("attention.head_count", Key::heads);
  copy("attention.head_count_kv", Key::kv_heads);
  if (header.get(Key::head_size, 0) > 0) copy("attention.key_length", Key::head_size);
  copy("vocab_size", Key::vocab_size);
  copy("context_length", Key::context);
  if (has_experts) {
    copy("expert_count", Key::experts);
    copy("expert_used_count", Key::experts_used);
  }
  keys.set_number("attention.layer_norm_rms_epsilon", epsilon == 5 ? 1e-5F : 1e-6F);
  spell_out_defaults(keys);
  return keys;
}

RopePairs read_rope(const Header& header, const Family& family, ModelKeys& keys) {
  const uint32_t type = header.get(Key::rope_type, adjacent);
  if (type > adjacent_llama3) refuse("the RoPE type {} is not supported; supported: 0, 1, 2", type);
  keys.set_number("rope.freq_base", header.get(Key::rope_base, 10000));
  if (type == adjacent_llama3 && header.get(Key::rope_factor, 1) != 1) {
    const auto number = [&](Key key) { return static_cast<double>(header.get(key)); };
    keys.tables[ModelKeys::rope_divisors] =
        llama3_divisors(keys.number("rope.freq_base"), keys.count("attention.key_length"),
                        {number(Key::rope_factor), number(Key::rope_low_factor),
                         number(Key::rope_high_factor), number(Key::rope_original_context)});
  }
  return type == halves ? RopePairs::halves : family.gguf_rope_pairs;
}

// Tensors follow the header in this order, without names or padding. Returns where they end.
uint64_t lay_out_tensors(ModelDescription& model, WeightType matrix_type, uint64_t offset) {
  for (const TensorSpec& tensor : tensors_of(model.spec)) {
    const bool exact = tensor.precision == Precision::exact || tensor.id.role == Role::embedding;
    const WeightType type = exact ? WeightType::f32 : matrix_type;
    model.tensors[tensor.id] = {type, type, tensor.shape};
  }
  // Skips the roles that this model lacks.
  const auto place = [&](std::initializer_list<Role> roles, uint32_t layer = 0, uint32_t expert = 0) {
    for (const Role role : roles) {
      const auto found = model.tensors.find({role, layer, expert});
      if (found == model.tensors.end()) continue;
      Tensor& tensor = found->second;
      tensor.offset = offset;
      offset += file_bytes(tensor.type, tensor.shape.rows * tensor.shape.columns);
      if (tensor.shape.columns % type_info(tensor.type).block_weights != 0) {
        refuse("rows of {} weights cannot be {}", tensor.shape.columns, type_info(tensor.type).name);
      }
    }
  };
  place({Role::embedding});
  for (uint32_t layer = 0; layer < model.spec.layers.size(); ++layer) {
    place({Role::query, Role::key, Role::value, Role::attention_output, Role::router}, layer);
    for (uint32_t expert = 0; model.tensors.contains({Role::gate, layer, expert}); ++expert) {
      place({Role::gate, Role::down, Role::up}, layer, expert);
    }
    place({Role::query_norm, Role::key_norm, Role::mixer_norm, Role::feed_forward_norm}, layer);
  }
  place({Role::output_norm, Role::output});
  return offset;
}

}  // namespace

bool is_dllama_model(std::string_view head) {
  if (head.size() < sizeof(uint32_t)) return false;
  const auto magic = ByteReader(head).read<uint32_t>();
  return magic == model_magic || magic == first_architecture || magic == first_architecture + 1;
}

ModelDescription parse_dllama_model(std::string_view head, uint64_t file_size) {
  ByteReader reader(head);
  const Header header(reader, model_magic);
  const Family& family = read_family(header);
  ModelDescription model{.keys = read_keys(header, family)};
  model.spec = describe_model(model.keys, read_rope(header, family, model.keys));
  const uint64_t end = lay_out_tensors(model, read_weight_type(header), header.size());
  require_bytes(0, end, file_size);
  if (end != file_size) {
    refuse("expected {} bytes for the model that its header describes, found {}", end, file_size);
  }
  return model;
}

}  // namespace bramble
