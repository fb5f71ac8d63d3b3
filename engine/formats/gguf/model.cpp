#include "engine/formats/gguf/model.h"

#include <algorithm>

#include "engine/io/file.h"
#include "engine/io/parsing.h"
#include "engine/spec/architectures.h"

namespace bramble {
namespace {

namespace fs = std::filesystem;

// A file's header, with the bytes that it points into.
class Part {
 public:
  // A header does not state its length, so more is read until it fits.
  Part(std::shared_ptr<const File> file, uint64_t start) : file_(std::move(file)), start_(start) {
    constexpr size_t largest_header = size_t{256} << 20;
    naming_file(file_->path(), [&] {
      for (size_t size = size_t{1} << 20;; size *= 2) {
        bytes_ += file_->read_up_to(start_ + bytes_.size(), size - bytes_.size());
        try {
          header_ = parse_gguf(bytes_);
          return;
        } catch (const OutOfBytes&) {
          if (bytes_.size() < size || size == largest_header) throw;
        }
      }
    });
  }
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;

  const GgufMetadata& metadata() const { return header_.metadata; }

  void add_tensors_to(NamedTensors& all) const {
    if (!header_.unsupported_tensor.empty()) {
      refuse("{}, which is not supported; supported: {}", header_.unsupported_tensor,
             list_names(weight_types(), &WeightTypeInfo::name));
    }
    add_tensors(all, header_.tensors, file_, start_ + header_.data_offset);
  }

 private:
  std::shared_ptr<const File> file_;
  uint64_t start_;
  std::string bytes_;
  GgufHeader header_;
};

// Only the first part has the metadata, but users may name any.
std::shared_ptr<const File> first_part(const std::shared_ptr<const File>& file) {
  const fs::path first = gguf_part_names(file->path()).front();
  return first != file->path() && is_file(first) ? std::make_shared<const File>(first) : file;
}

NamedTensors gather_tensors(const Part& first, const fs::path& path) {
  NamedTensors tensors;
  first.add_tensors_to(tensors);
  const uint64_t count = first.metadata().count("split.count", 1);
  if (count <= 1) return tensors;

  const std::vector<std::string> names = gguf_part_names(path);
  if (names.size() != count) {
    refuse("it is one of {0} parts, whose names must end like -00001-of-{0:05}.gguf", count);
  }
  for (size_t index = 1; index < count; ++index) {
    if (!is_file(names[index])) {
      throw_file_error(names[index], fmt::format("part {} of {} is missing; put all parts in one folder",
                                                 index + 1, count));
    }
    const Part part(std::make_shared<const File>(names[index]), 0);
    naming_file(names[index], [&] {
      const uint64_t found = part.metadata().count("split.no");
      if (found != index) refuse("expected part {} of {}, found part {}", index + 1, count, found + 1);
      part.add_tensors_to(tensors);
    });
  }
  const uint64_t expected = first.metadata().count("split.tensors.count", tensors.size());
  if (expected != tensors.size()) {
    refuse("expected {} tensors in its parts, found {}", expected, tensors.size());
  }
  return tensors;
}

// Settings that change the result, which the engine runs at one value only.
void require_plain_attention(const GgufMetadata& metadata, const std::string& prefix, size_t head_size) {
  const auto require = [&](const char* key, uint64_t expected, std::string_view feature) {
    const uint64_t found = metadata.count(prefix + key, expected);
    if (found == expected) return;
    refuse("{} is not supported: expected {} for {}{}, found {}", feature, expected, prefix, key, found);
  };
  require("rope.dimension_count", head_size, "partial rotary embedding");
  require("attention.value_length", head_size, "a value size other than the key size");
  require("attention.causal", 1, "attention to later tokens");
}

Hyperparameters read_dimensions(const GgufMetadata& metadata, const Architecture& architecture) {
  const std::string prefix = fmt::format("{}.", architecture.name);
  Hyperparameters hyper;
  hyper.width = metadata.count(prefix + "embedding_length");
  hyper.layers = metadata.count(prefix + "block_count");
  hyper.heads = metadata.count(prefix + "attention.head_count");
  hyper.kv_heads = metadata.count(prefix + "attention.head_count_kv", hyper.heads);
  hyper.head_size =
      metadata.count(prefix + "attention.key_length", hyper.width / std::max<size_t>(hyper.heads, 1));
  hyper.trained_context = metadata.count(prefix + "context_length");
  if (const uint64_t window = metadata.count(prefix + "attention.sliding_window", 0); window > 0) {
    hyper.trained_context = std::min<size_t>(hyper.trained_context, window);
  }
  hyper.norm_epsilon = metadata.number(prefix + "attention.layer_norm_rms_epsilon");
  hyper.qk_norm = architecture.qk_norm;
  hyper.rope_pairs = architecture.gguf_rope_pairs;
  if (architecture.experts) {
    hyper.experts = metadata.count(prefix + "expert_count");
    hyper.experts_used = metadata.count(prefix + "expert_used_count");
    hyper.ffn_width = metadata.count(prefix + "expert_feed_forward_length");
    hyper.normalize_expert_weights = metadata.count(prefix + "expert_weights_norm", 1) != 0;
  } else if (metadata.count(prefix + "expert_count", 0) > 0) {
    refuse("experts in the architecture '{}' (Mixtral) are not supported; supported with experts: qwen3moe",
           architecture.name);
  } else {
    hyper.ffn_width = metadata.count(prefix + "feed_forward_length");
  }
  require_plain_attention(metadata, prefix, hyper.head_size);
  return hyper;
}

RopeSettings read_rope(const GgufMetadata& metadata, const std::string& architecture) {
  const std::string prefix = architecture + ".rope.";
  RopeSettings rope;
  rope.base = metadata.number(prefix + "freq_base", rope.base);
  const std::string type = metadata.string(prefix + "scaling.type", "linear");
  const float factor =
      metadata.number(prefix + "scaling.factor", metadata.number(prefix + "scale_linear", 0));
  if (type != "none" && type != "linear" && type != "yarn") {
    refuse("the RoPE scaling {} is not supported; supported: none, linear, yarn", quote(type));
  }
  if (type == "none" || factor == 0) return rope;
  rope.factor = factor;
  rope.scaling = type == "linear" ? RopeScaling::linear : RopeScaling::yarn;
  if (rope.scaling == RopeScaling::linear) return rope;
  rope.original_context = metadata.count(prefix + "scaling.original_context_length",
                                         metadata.count(architecture + ".context_length"));
  rope.beta_fast = metadata.number(prefix + "scaling.yarn_beta_fast", rope.beta_fast);
  rope.beta_slow = metadata.number(prefix + "scaling.yarn_beta_slow", rope.beta_slow);
  rope.truncate = metadata.count(prefix + "scaling.yarn_truncate", 1) != 0;
  // Like llama.cpp, this ignores scaling.yarn_attn_factor: converters put values of different meanings there.
  rope.attention_factor = metadata.number(prefix + "scaling.attn_factor", 1);
  return rope;
}

std::vector<float> read_rope_divisors(const NamedTensors& tensors, size_t pairs) {
  const auto found = tensors.find("rope_freqs.weight");
  if (found == tensors.end()) return {};
  const NamedTensor& tensor = found->second;
  if (tensor.type != WeightType::f32 || tensor.dimensions != std::vector<uint64_t>{pairs} || pairs > 1024) {
    refuse("expected {} F32 values in the tensor 'rope_freqs.weight'", pairs);
  }
  std::vector<float> divisors(pairs);
  tensor.file->read(tensor.offset, pairs * sizeof(float), divisors.data());
  return divisors;
}

ModelDescription describe(const Part& first, const fs::path& path) {
  const GgufMetadata& metadata = first.metadata();
  if (const uint64_t index = metadata.count("split.no", 0); index != 0) {
    refuse("it is part {} of a split model, and part 1 is missing; put all parts in one folder", index + 1);
  }
  if (metadata.string("general.type", "") == "adapter") refuse("expected a model, found a LoRA adapter");
  ModelDescription model;
  model.name = metadata.string("general.name", "");
  model.architecture = metadata.string("general.architecture");
  const Architecture& architecture = architecture_named(model.architecture);
  const NamedTensors tensors = gather_tensors(first, path);
  if (tensors.empty()) refuse("expected a model, found a vocabulary without weights");

  Hyperparameters& hyper = model.hyper = read_dimensions(metadata, architecture);
  const auto embedding = tensors.find(tensor_name(hyper, {Role::embedding}, Naming::gguf));
  if (embedding == tensors.end() || embedding->second.dimensions.empty()) {
    refuse("the tensor 'token_embd.weight' is missing");
  }
  hyper.vocab_size = embedding->second.dimensions.front();
  hyper.qkv_bias =
      architecture.needs_qkv_bias || tensors.contains(tensor_name(hyper, {Role::query_bias}, Naming::gguf));
  model.rope = read_rope(metadata, model.architecture);
  model.rope.divisors = read_rope_divisors(tensors, hyper.head_size / 2);
  apply_rope(model.rope, hyper);
  validate(hyper);
  model.tensors = assign_roles(hyper, tensors, Naming::gguf);
  for (const SamplingKey& key : sampling_keys) {
    if (metadata.has(key.gguf)) model.sampling[key.name] = metadata.number(key.gguf);
  }
  return model;
}

}  // namespace

ModelDescription read_gguf_model(const std::shared_ptr<const File>& file, uint64_t start,
                                 bool with_vocabulary) {
  const std::shared_ptr<const File> first = first_part(file);
  const Part part(first, start);
  return naming_file(first->path(), [&] {
    ModelDescription model = describe(part, first->path());
    if (with_vocabulary) model.vocabulary = gguf_vocabulary(part.metadata());
    return model;
  });
}

Vocabulary read_gguf_vocabulary(const std::shared_ptr<const File>& file, uint64_t start) {
  const std::shared_ptr<const File> first = first_part(file);
  const Part part(first, start);
  return naming_file(first->path(), [&] { return gguf_vocabulary(part.metadata()); });
}

}  // namespace bramble
