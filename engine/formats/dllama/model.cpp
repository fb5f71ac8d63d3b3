#include <algorithm>
#include <array>

#include "engine/formats/dllama/header.h"
#include "engine/spec/architectures.h"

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

const Architecture& read_architecture(const Header& header) {
  constexpr auto names = std::to_array<std::string_view>({"llama", "qwen3", "qwen3moe"});
  const uint32_t id = header.get(Key::architecture);
  if (id - first_architecture >= names.size()) {
    refuse("the architecture {:#x} is not supported; supported in .m files: llama, qwen3, qwen3moe", id);
  }
  return architecture_named(names[id - first_architecture]);
}

WeightType read_weight_type(const Header& header) {
  constexpr std::array types = {WeightType::f32, WeightType::f16, WeightType::q4_0, WeightType::q8_0};
  const uint32_t id = header.get(Key::weight_type);
  if (id >= types.size()) {
    refuse("the weight type {} is not supported; supported in .m files: F32, F16, Q4_0, Q8_0", id);
  }
  return types[id];
}

Hyperparameters read_dimensions(const Header& header, const Architecture& architecture) {
  if (const uint32_t activation = header.get(Key::activation, 1); activation != 1) {
    refuse("the activation {} is not supported; supported: silu",
           activation == 0 ? "gelu" : std::to_string(activation));
  }
  const uint32_t epsilon = header.get(Key::epsilon, 5);
  if (epsilon != 5 && epsilon != 6) {
    refuse("expected 5 or 6 for the norm epsilon's exponent, found {}", epsilon);
  }
  Hyperparameters hyper;
  hyper.width = header.get(Key::width);
  hyper.ffn_width = header.get(architecture.experts ? Key::expert_width : Key::ffn_width);
  hyper.layers = header.get(Key::layers);
  hyper.heads = header.get(Key::heads);
  hyper.kv_heads = header.get(Key::kv_heads);
  hyper.head_size = header.get(Key::head_size, 0);
  if (hyper.head_size == 0) hyper.head_size = hyper.width / std::max<size_t>(hyper.heads, 1);
  hyper.vocab_size = header.get(Key::vocab_size);
  hyper.trained_context = header.get(Key::context);
  hyper.experts = header.get(Key::experts, 0);
  hyper.experts_used = header.get(Key::experts_used, 0);
  if (hyper.experts > 0 && !architecture.experts) {
    refuse("experts in the architecture '{}' are not supported; supported with experts: qwen3moe",
           architecture.name);
  }
  hyper.qk_norm = architecture.qk_norm;
  hyper.norm_epsilon = epsilon == 5 ? 1e-5F : 1e-6F;
  return hyper;
}

void read_rope(const Header& header, const Architecture& architecture, ModelDescription& model) {
  const uint32_t type = header.get(Key::rope_type, adjacent);
  if (type > adjacent_llama3) refuse("the RoPE type {} is not supported; supported: 0, 1, 2", type);
  model.hyper.rope_pairs = type == halves ? RopePairs::halves : architecture.gguf_rope_pairs;
  model.rope.base = static_cast<float>(header.get(Key::rope_base, 10000));
  if (type == adjacent_llama3 && header.get(Key::rope_factor, 1) != 1) {
    const auto number = [&](Key key) { return static_cast<double>(header.get(key)); };
    model.rope.divisors =
        llama3_divisors(model.rope.base, model.hyper.head_size,
                        {number(Key::rope_factor), number(Key::rope_low_factor),
                         number(Key::rope_high_factor), number(Key::rope_original_context)});
  }
  apply_rope(model.rope, model.hyper);
}

// Tensors follow the header in this order, without names or padding. Returns where they end.
uint64_t lay_out_tensors(ModelDescription& model, WeightType matrix_type, uint64_t offset) {
  const Hyperparameters& hyper = model.hyper;
  const auto place = [&](std::initializer_list<Role> roles, uint32_t layer = 0, uint32_t expert = 0) {
    for (const Role role : roles) {
      const bool exact = is_vector(role) || role == Role::embedding || role == Role::router;
      const WeightType type = exact ? WeightType::f32 : matrix_type;
      const Shape shape = shape_of(hyper, role);
      if (shape.columns % type_info(type).block_weights != 0) {
        refuse("rows of {} weights cannot be {}", shape.columns, type_info(type).name);
      }
      model.tensors[{role, layer, expert}] = {type, type, shape, nullptr, offset};
      offset += file_bytes(type, shape.rows * shape.columns);
    }
  };
  place({Role::embedding});
  for (uint32_t layer = 0; layer < hyper.layers; ++layer) {
    place({Role::query, Role::key, Role::value, Role::attention_output}, layer);
    if (hyper.experts > 0) place({Role::router}, layer);
    for (uint32_t expert = 0; expert < std::max<size_t>(hyper.experts, 1); ++expert) {
      place({Role::gate, Role::down, Role::up}, layer, expert);
    }
    if (hyper.qk_norm) place({Role::query_norm, Role::key_norm}, layer);
    place({Role::attention_norm, Role::ffn_norm}, layer);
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
  const Architecture& architecture = read_architecture(header);
  ModelDescription model;
  model.architecture = architecture.name;
  model.hyper = read_dimensions(header, architecture);
  read_rope(header, architecture, model);
  validate(model.hyper);
  const uint64_t end = lay_out_tensors(model, read_weight_type(header), header.size());
  require_bytes(0, end, file_size);
  if (end != file_size) {
    refuse("expected {} bytes for the model that its header describes, found {}", end, file_size);
  }
  return model;
}

}  // namespace bramble
