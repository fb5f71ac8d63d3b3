#include "engine/formats/gguf/container.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "engine/io/parsing.h"

namespace bramble {
namespace {

constexpr uint64_t max_entries = 1 << 20;  // of keys, and of tensors
constexpr uint64_t max_items = 1 << 22;    // of an array that is decoded
constexpr std::string_view part_ending = "-00000-of-00000.gguf";

// Types that the engine lacks, named for the refusal.
constexpr auto other_types = std::to_array<std::pair<uint32_t, std::string_view>>({
    {9, "Q8_1"},
    {15, "Q8_K"},
    {34, "TQ1_0"},
    {35, "TQ2_0"},
    {40, "NVFP4"},
    {41, "Q1_0"},
    {42, "Q2_0"},
});

std::string_view read_string(ByteReader& reader) {
  return reader.take(reader.read<uint64_t>());
}

double read_number(ByteReader& reader, GgufType type, std::string_view key) {
  switch (type) {
    case GgufType::u8:
    case GgufType::boolean:
      return reader.read<uint8_t>();
    case GgufType::i8:
      return reader.read<int8_t>();
    case GgufType::u16:
      return reader.read<uint16_t>();
    case GgufType::i16:
      return reader.read<int16_t>();
    case GgufType::u32:
      return reader.read<uint32_t>();
    case GgufType::i32:
      return reader.read<int32_t>();
    case GgufType::f32:
      return reader.read<float>();
    case GgufType::u64:
      return static_cast<double>(reader.read<uint64_t>());
    case GgufType::i64:
      return static_cast<double>(reader.read<int64_t>());
    case GgufType::f64:
      return reader.read<double>();
    default:
      refuse("expected a number for {}, found text", key);
  }
}

GgufMetadata::Value read_value(ByteReader& reader, std::string_view key) {
  constexpr std::array<uint8_t, 13> sizes = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  auto type = reader.read<GgufType>();
  uint64_t count = 1;
  if (type == GgufType::array) {
    type = reader.read<GgufType>();
    count = reader.read<uint64_t>();
  }
  const auto id = static_cast<uint32_t>(type);
  if (id >= sizes.size() || type == GgufType::array) {
    refuse("the key {} has the unknown value type {}; the file is damaged", quote(key), id);
  }
  if (type != GgufType::string) return {type, count, reader.take(count, sizes[id])};
  const std::string_view start = reader.rest();
  for (uint64_t i = 0; i < count; ++i) read_string(reader);
  return {type, count, start.substr(0, start.size() - reader.rest().size())};
}

void read_tensor(ByteReader& reader, GgufHeader& header) {
  const std::string name(read_string(reader));
  const auto rank = reader.read<uint32_t>();
  if (rank > 4) refuse("expected at most 4 dimensions for the tensor {}, found {}", quote(name), rank);
  std::vector<uint64_t> dimensions(rank);
  for (size_t i = rank; i > 0; --i) dimensions[i - 1] = reader.read<uint64_t>();
  const auto type_id = reader.read<uint32_t>();
  const auto offset = reader.read<uint64_t>();
  if (const std::optional<WeightType> type = weight_type_from_id(type_id)) {
    const bool added = header.tensors.emplace(name, NamedTensor{*type, dimensions, offset}).second;
    if (!added) refuse("the tensor {} is listed twice", quote(name));
  } else if (header.unsupported_tensor.empty()) {
    header.unsupported_tensor = fmt::format("the tensor {} has the weight type {}", quote(name), type_id);
    for (const auto& [id, type_name] : other_types) {
      if (id == type_id) header.unsupported_tensor += fmt::format(" ({})", type_name);
    }
  }
}

void require_decodable(std::string_view key, uint64_t count) {
  if (count > max_items) refuse("expected at most {} items in {}, found {}", max_items, key, count);
}

bool has_part_ending(std::string_view name) {
  const auto matches = [](char pattern, char letter) {
    return pattern == '0' ? letter >= '0' && letter <= '9' : letter == pattern;
  };
  return name.size() > part_ending.size() &&
         std::ranges::equal(part_ending, name.substr(name.size() - part_ending.size()), matches);
}

}  // namespace

void GgufMetadata::add(std::string_view key, Value value) {
  if (!values_.emplace(key, value).second) refuse("the key {} is listed twice", quote(key));
}

uint64_t GgufMetadata::count(std::string_view key, std::optional<uint64_t> fallback) const {
  return fallback && !has(key) ? *fallback : single_count(key, numbers(key));
}

float GgufMetadata::number(std::string_view key) const {
  return static_cast<float>(single_number(key, numbers(key)));
}

std::string GgufMetadata::string(std::string_view key, std::optional<std::string_view> fallback) const {
  if (fallback && !has(key)) return std::string(*fallback);
  const std::vector<std::string> values = strings(key);
  if (values.empty()) refuse("the key {} is missing", key);
  return values.front();
}

std::vector<double> GgufMetadata::numbers(std::string_view key) const {
  if (!has(key)) return {};
  const Value& value = values_.at(key);
  require_decodable(key, value.count);
  ByteReader reader(value.bytes);
  std::vector<double> items(value.count);
  for (double& item : items) item = read_number(reader, value.type, key);
  return items;
}

std::vector<std::string> GgufMetadata::strings(std::string_view key) const {
  if (!has(key)) return {};
  const Value& value = values_.at(key);
  if (value.type != GgufType::string) refuse("expected text for {}, found a number", key);
  require_decodable(key, value.count);
  ByteReader reader(value.bytes);
  std::vector<std::string> items(value.count);
  for (std::string& item : items) item = read_string(reader);
  return items;
}

std::string_view GgufMetadata::bytes(std::string_view key) const {
  if (!has(key)) return {};
  const Value& value = values_.at(key);
  if (value.type != GgufType::u8 && value.type != GgufType::i8) refuse("expected bytes for {}", key);
  return value.bytes;
}

ModelKeys GgufMetadata::model_keys(const std::string& architecture) const {
  using Type = ModelKeys::Type;
  ModelKeys keys;
  keys.architecture = architecture;
  const std::string prefix = architecture + ".";
  for (const auto& [key, value] : values_) {
    if (!key.starts_with(prefix) || value.count == 0 || value.count > max_layers) continue;
    ModelKeys::Value& copy = keys.values[std::string(key.substr(prefix.size()))];
    if (value.type == GgufType::string) {
      copy = {Type::text, {}, string(key)};
      continue;
    }
    const bool is_float = value.type == GgufType::f32 || value.type == GgufType::f64;
    copy = {value.type == GgufType::boolean ? Type::flag
            : is_float                      ? Type::number
                                            : Type::count,
            numbers(key)};
  }
  return keys;
}

GgufHeader parse_gguf(std::string_view bytes) {
  if (!bytes.starts_with(gguf_magic)) refuse_content("a GGUF file", bytes);
  ByteReader reader(bytes.substr(gguf_magic.size()));
  const auto version = reader.read<uint32_t>();
  if (version != 0 && version % 65536 == 0) refuse("expected a little-endian GGUF, found a big-endian one");
  if (version != 2 && version != 3) refuse("GGUF version {} is not supported; supported: 2, 3", version);
  const auto tensors = reader.read<uint64_t>();
  const auto keys = reader.read<uint64_t>();
  if (tensors > max_entries || keys > max_entries) {
    refuse("the header lists {} tensors and {} keys; the file is damaged", tensors, keys);
  }

  GgufHeader header;
  for (uint64_t i = 0; i < keys; ++i) {
    const std::string_view key = read_string(reader);
    header.metadata.add(key, read_value(reader, key));
  }
  for (uint64_t i = 0; i < tensors; ++i) read_tensor(reader, header);

  const uint64_t alignment = header.metadata.count("general.alignment", gguf_default_alignment);
  if (!std::has_single_bit(alignment)) {
    refuse("expected a power of two for general.alignment, found {}", alignment);
  }
  header.data_offset = (bytes.size() - reader.rest().size() + alignment - 1) / alignment * alignment;
  return header;
}

std::vector<std::string> gguf_part_names(const std::string& name) {
  if (!has_part_ending(name)) return {name};
  const int count = std::stoi(name.substr(name.rfind('-') + 1));
  if (count == 0) return {name};
  std::vector<std::string> names;
  for (int part = 1; part <= count; ++part) {
    names.push_back(fmt::format("{}-{:05}-of-{:05}.gguf", gguf_stem(name), part, count));
  }
  return names;
}

std::string gguf_stem(const std::string& name) {
  if (has_part_ending(name)) return name.substr(0, name.size() - part_ending.size());
  return name.ends_with(".gguf") ? name.substr(0, name.rfind('.')) : name;
}

}  // namespace bramble
