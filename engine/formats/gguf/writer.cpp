#include "engine/formats/gguf/writer.h"

#include <algorithm>
#include <functional>

#include "engine/formats/gguf/keys.h"
#include "engine/io/file.h"
#include "engine/spec/architectures.h"

namespace bramble {
namespace {

// One tensor of the file.
struct Entry {
  std::string name;
  std::vector<uint64_t> dimensions;
  std::vector<Tensor> parts;  // one, or one for each expert
  bool interleaved = false;   // each head's rows i and i + d/2 become 2i and 2i + 1
};

bool is_tied(const ModelDescription& model) {
  const Tensor& embedding = model.tensors.at({Role::embedding});
  const Tensor& output = model.tensors.at({Role::output});
  return embedding.file == output.file && embedding.offset == output.offset && embedding.type == output.type;
}

std::vector<Entry> plan_entries(const ModelDescription& model) {
  const Hyperparameters& hyper = model.hyper;
  const bool pairs_differ = hyper.rope_pairs != architecture_named(model.architecture).gguf_rope_pairs;
  std::vector<Entry> entries;
  for (const TensorId id : tensor_ids(hyper)) {
    const Role role = id.role;
    if (id.expert > 0 || (role == Role::output && is_tied(model))) continue;
    const auto [rows, columns] = shape_of(hyper, role);
    Entry entry{tensor_name(hyper, id, Naming::gguf), {rows, columns}, {model.tensors.at(id)}};
    if (is_vector(role)) entry.dimensions = {columns};
    if (is_vector(role) || role == Role::router) entry.parts[0].type = WeightType::f32;
    if (hyper.experts > 0 && (role == Role::gate || role == Role::up || role == Role::down)) {
      entry.dimensions = {hyper.experts, rows, columns};
      for (uint32_t expert = 1; expert < hyper.experts; ++expert) {
        entry.parts.push_back(model.tensors.at({role, id.layer, expert}));
      }
    }
    entry.interleaved = pairs_differ && (role == Role::query || role == Role::key ||
                                         role == Role::query_bias || role == Role::key_bias);
    // A bias is permuted like the rows of its matrix, so it is read as one column.
    if (entry.interleaved && is_vector(role)) entry.parts[0].shape = {columns, 1};
    entries.push_back(std::move(entry));
  }
  return entries;
}

void write_entry(const Entry& entry, size_t head_size, const NewFile& out,
                 const std::function<void(size_t bytes)>& on_written) {
  const size_t step = entry.interleaved ? head_size : 128;  // rows
  uint64_t written = 0;
  std::string rows;
  for (const Tensor& tensor : entry.parts) {
    const size_t row_bytes = file_bytes(tensor.type, tensor.shape.columns);
    for (size_t first = 0; first < tensor.shape.rows; first += step) {
      const size_t count = std::min(step, tensor.shape.rows - first);
      rows.resize(count * row_bytes);
      auto* bytes = reinterpret_cast<std::byte*>(rows.data());
      if (entry.interleaved) {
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
  const std::vector<Entry> entries = plan_entries(model);
  uint64_t total = 0;
  for (const Entry& entry : entries) {
    builder.add_tensor(entry.name, entry.parts[0].type, entry.dimensions);
    total += stored_bytes(entry.name, {entry.parts[0].type, entry.dimensions});
  }
  const std::vector<float>& divisors = model.rope.divisors;
  if (!divisors.empty()) builder.add_tensor("rope_freqs.weight", WeightType::f32, {divisors.size()});

  const NewFile out(path);
  out.write(builder.header());
  uint64_t done = 0;
  for (const Entry& entry : entries) {
    write_entry(entry, model.hyper.head_size, out, [&](size_t bytes) {
      if (stop.stop_requested()) throw_file_error(path, "stopped before it was written");
      on_progress(done += bytes, total);
    });
  }
  out.write({reinterpret_cast<const char*>(divisors.data()), divisors.size() * sizeof(float)});
  out.write(GgufBuilder::padding(divisors.size() * sizeof(float)));
  out.commit();
}

}  // namespace bramble
