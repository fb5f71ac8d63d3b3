// From what a user calls a model to its description. Formats are told by content, never by file name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "engine/formats/model_description.h"

namespace bramble {

// Called often while a file downloads, in bytes. `total` is 0 if unknown; the last call has done == total.
using DownloadProgress = std::function<void(const std::string& file, uint64_t done, uint64_t total)>;

struct ModelSource {
  // A file, a Hugging Face folder, OWNER/NAME[:QUANT] or a link on the hub, or ollama:NAME[:TAG].
  std::string model;
  // Replaces the model's own vocabulary: a .t, a GGUF, a tokenizer.json or its folder. A .m needs one.
  std::filesystem::path tokenizer;
  std::filesystem::path cache_dir;  // downloads go under its models/
  DownloadProgress on_progress;     // may be empty
  std::stop_token stop;             // ends a download, which can then be resumed
  // Which of Ollama's stop words belong within a reply, as <think> does, and so end none. May be empty.
  std::function<bool(std::string_view)> is_reply_marker;
};

// As open_model would name it, as far as that is known without opening it.
std::string model_name(const std::string& model);
bool needs_download(const ModelSource& source);

// All of these throw ModelError, also when stopped.

// Reads no weights. Downloads a hub model unless it is cached; a cached one needs no network.
ModelDescription open_model(const ModelSource& source);

// Also takes a vocabulary-only GGUF, a .t or a tokenizer.json as `model`. Downloads no safetensors.
Vocabulary open_vocabulary(const ModelSource& source);

// Brings the cached copy of OWNER/NAME[:QUANT] up to date, and returns its folder or (first) GGUF file.
std::filesystem::path pull_model(const ModelSource& source);

// Makes read_rows yield float matrices as `type`: F16, Q8_0 or Q4_0. Under Q4_0 the embedding and the output
// become Q8_0. Routers, and matrices that are already quantised, stay as they are.
void quantize_on_read(ModelDescription& model, WeightType type);

}  // namespace bramble
