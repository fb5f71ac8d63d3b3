#include "engine/formats/gguf/model.h"

#include <algorithm>

#include "engine/io/file.h"
#include "engine/io/parsing.h"
#include "engine/spec/family.h"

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

NamedTensors gather_tensors(const Part& first, const fs::path& path, std::vector<fs::path> names) {
  NamedTensors tensors;
  first.add_tensors_to(tensors);
  const uint64_t count = first.metadata().count("split.count", 1);
  if (!names.empty() && names.size() != std::max<uint64_t>(count, 1)) {
    refuse("its header counts {} parts, but its manifest lists {}", count, names.size());
  }
  if (count <= 1) return tensors;

  if (names.empty()) std::ranges::copy(gguf_part_names(path), std::back_inserter(names));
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

void move_tables_to_keys(NamedTensors& tensors, ModelKeys& keys) {
  constexpr size_t most_values = 1024;
  for (const char* name :
       {ModelKeys::rope_divisors, ModelKeys::short_rope_divisors, ModelKeys::long_rope_divisors}) {
    const auto found = tensors.extract(name);
    if (found.empty()) continue;
    const NamedTensor& tensor = found.mapped();
    if (tensor.type != WeightType::f32 || tensor.dimensions.size() != 1 ||
        tensor.dimensions[0] > most_values) {
      refuse("expected one F32 value for each RoPE frequency in the tensor '{}'", name);
    }
    std::vector<float>& table = keys.tables[name] = std::vector<float>(tensor.dimensions[0]);
    tensor.file->read(tensor.offset, table.size() * sizeof(float), table.data());
  }
}

ModelDescription describe(const Part& first, const fs::path& path, const std::vector<fs::path>& parts) {
  const GgufMetadata& metadata = first.metadata();
  if (const uint64_t index = metadata.count("split.no", 0); index != 0) {
    refuse("it is part {} of a split model, and part 1 is missing; put all parts in one folder", index + 1);
  }
  if (metadata.string("general.type", "") == "adapter") refuse("expected a model, found a LoRA adapter");
  ModelDescription model;
  model.name = metadata.string("general.name", "");
  const Family& family = family_named(metadata.string("general.architecture"));
  NamedTensors tensors = gather_tensors(first, path, parts);
  if (tensors.empty()) refuse("expected a model, found a vocabulary without weights");

  model.keys = metadata.model_keys(metadata.string("general.architecture"));
  model.keys.architecture = family.name;
  const auto embedding = tensors.find("token_embd.weight");
  if (embedding == tensors.end() || embedding->second.dimensions.empty()) {
    refuse("the tensor 'token_embd.weight' is missing");
  }
  model.keys.set_count("vocab_size", embedding->second.dimensions.front());
  move_tables_to_keys(tensors, model.keys);
  const auto dimensions_of = [&](const std::string& name) {
    return tensors.contains(name) ? tensors.at(name).dimensions : std::vector<uint64_t>();
  };
  if (family.complete_gguf_keys != nullptr) family.complete_gguf_keys(dimensions_of, model.keys);
  model.spec = describe_model(model.keys, family.gguf_rope_pairs);
  assign_roles(tensors, Naming::gguf, model);
  for (const SamplingKey& key : sampling_keys) {
    if (metadata.has(key.gguf)) model.sampling[key.name] = metadata.number(key.gguf);
  }
  return model;
}

}  // namespace

ModelDescription read_gguf_model(const std::shared_ptr<const File>& file, uint64_t start,
                                 bool with_vocabulary, const std::vector<fs::path>& parts) {
  const std::shared_ptr<const File> first = first_part(file);
  const Part part(first, start);
  return naming_file(first->path(), [&] {
    ModelDescription model = describe(part, first->path(), parts);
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
