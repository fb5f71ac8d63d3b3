#include "engine/formats/gguf/writer.h"

#include <algorithm>
#include <functional>

#include "engine/formats/gguf/keys.h"
#include "engine/io/file.h"
#include "engine/io/parsing.h"
#include "engine/spec/family.h"

namespace bramble {
namespace {

// One tensor of the table.
struct EntryPart {
  Tensor tensor;
  // If set, the rows i and i + d/2 of each head of this size become 2i and 2i + 1.
  size_t interleaved_head = 0;
};

// One tensor of the file.
struct Entry {
  std::string name;
  std::vector<uint64_t> dimensions;
  std::map<size_t, EntryPart> parts;  // by first row: one, or those of each expert or fused matrix

  WeightType type() const { return parts.at(0).tensor.type; }
};

bool is_tied(const ModelDescription& model) {
  const Tensor& embedding = model.tensors.at({Role::embedding});
  const Tensor& output = model.tensors.at({Role::output});
  return embedding.file == output.file && embedding.offset == output.offset && embedding.type == output.type;
}

std::vector<Entry> plan_entries(const ModelDescription& model) {
  const Family& family = family_named(model.keys.architecture);
  const bool pairs_differ = model.spec.ropes[0].pairs != family.gguf_rope_pairs;
  const std::vector<TensorSpec> table = tensors_of(model.spec);
  const TensorNames names(family.tensor_names, table, Naming::gguf);
  std::vector<Entry> entries;
  for (const TensorSpec& tensor : table) {
    if (tensor.id.role == Role::output && is_tied(model)) continue;
    EntryPart part{model.tensors.at(tensor.id), pairs_differ ? tensor.rope_head_size : 0};
    if (tensor.precision == Precision::exact) part.tensor.type = WeightType::f32;
    // A bias is permuted like the rows of its matrix, so it is read as one column.
    if (part.interleaved_head > 0 && tensor.is_vector) part.tensor.shape = {tensor.shape.columns, 1};

    const TensorPlace place = names.places_of(tensor)[0];
    if (place.first_row == 0) entries.push_back({place.name, place.dimensions});
    Entry& entry = *std::find_if(entries.rbegin(), entries.rend(),
                                 [&](const Entry& one) { return one.name == place.name; });
    entry.parts[place.first_row] = part;
    if (entry.type() != part.tensor.type) refuse("the parts of the tensor '{}' differ in type", entry.name);
  }
  return entries;
}

void write_entry(const Entry& entry, const NewFile& out,
                 const std::function<void(size_t bytes)>& on_written) {
  uint64_t written = 0;
  std::string rows;
  for (const auto& [first_row, part] : entry.parts) {
    const auto& [tensor, head_size] = part;
    const size_t step = head_size > 0 ? head_size : 128;  // rows
    const size_t row_bytes = file_bytes(tensor.type, tensor.shape.columns);
    for (size_t first = 0; first < tensor.shape.rows; first += step) {
      const size_t count = std::min(step, tensor.shape.rows - first);
      rows.resize(count * row_bytes);
      auto* bytes = reinterpret_cast<std::byte*>(rows.data());
      if (head_size > 0) {
        for (size_t row = 0; row < count; ++row) {
          tensor.read_rows(first + row / 2 + row % 2 * (head_size / 2), 1, bytes + row * row_bytes);
        }
      } else {
        tensor.read_rows(first, count, bytes);
      }
      out.write(rows);
      written += rows.size();
      on_written(rows.size());
    }
  }
  out.write(GgufBuilder::padding(written));
}

}  // namespace

void write_gguf(const ModelDescription& model, const std::filesystem::path& path,
                const WriteProgress& on_progress, const std::stop_token& stop) {
  std::error_code absent;
  for (const auto& [id, tensor] : model.tensors) {
    if (id.expert == 0 && std::filesystem::equivalent(tensor.file->path(), path, absent)) {
      throw_file_error(path, "this is the model being read; choose another name for the output");
    }
  }
  GgufBuilder builder;
  naming_file(path, [&] { set_gguf_keys(model, builder); });
  const std::vector<Entry> entries = naming_file(path, [&] { return plan_entries(model); });
  uint64_t total = 0;
  for (const Entry& entry : entries) {
    builder.add_tensor(entry.name, entry.type(), entry.dimensions);
    total += stored_bytes(entry.name, {entry.type(), entry.dimensions});
  }
  for (const auto& [name, table] : model.keys.tables) {
    builder.add_tensor(name, WeightType::f32, {table.size()});
  }

  const NewFile out(path);
  out.write(builder.header());
  uint64_t done = 0;
  for (const Entry& entry : entries) {
    write_entry(entry, out, [&](size_t bytes) {
      if (stop.stop_requested()) throw_file_error(path, "stopped before it was written");
      on_progress(done += bytes, total);
    });
  }
  for (const auto& [name, table] : model.keys.tables) {
    out.write({reinterpret_cast<const char*>(table.data()), table.size() * sizeof(float)});
    out.write(GgufBuilder::padding(table.size() * sizeof(float)));
  }
  out.commit();
}

}  // namespace bramble
