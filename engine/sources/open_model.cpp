#include "engine/sources/open_model.h"

#include <algorithm>

#include "engine/formats/dllama/files.h"
#include "engine/formats/gguf/model.h"
#include "engine/formats/hugging_face/folder.h"
#include "engine/formats/hugging_face/safetensors.h"
#include "engine/formats/llamafile.h"
#include "engine/formats/special_tokens.h"
#include "engine/io/file.h"
#include "engine/io/parsing.h"
#include "engine/sources/hub/fetch.h"
#include "engine/sources/ollama/model.h"

namespace bramble {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view ollama_prefix = "ollama:";
constexpr std::string_view needs_tokenizer = "a .m file holds no vocabulary; give its .t file to --tokenizer";

// A model on this machine.
struct Location {
  fs::path path;
  std::string name;  // empty for a bare Ollama blob, whose file name says nothing
  std::vector<std::string> stops;
  SamplingAdvice sampling;
  std::vector<fs::path> parts;  // of a GGUF in Ollama's store, where names do not lead to them
};

bool has_model_extension(const fs::path& path) {
  constexpr std::string_view extensions[] = {".gguf",        ".llamafile", ".m",  ".t",
                                             ".safetensors", ".json",      ".bin"};
  return std::ranges::find(extensions, path.extension().string()) != std::end(extensions);
}

// A folder without Hugging Face's files stands for the one GGUF in it.
fs::path look_into(const fs::path& path) {
  if (!is_folder(path) || is_file(path / hf_weights_file) || is_file(path / hf_index_file)) return path;
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    const std::string name = entry.path().filename();
    // macOS leaves a "._" file beside each one that it copies to a stick or a share.
    if (!name.starts_with("._")) files.push_back(name);
  }
  const std::vector<std::string> models = hub::gguf_models(files);
  if (models.size() > 1) {
    throw_file_error(path, fmt::format("the folder has {} GGUF models; name one, such as {}", models.size(),
                                       (path / models.front()).string()));
  }
  return models.empty() ? path : path / models.front();
}

std::string name_of(const fs::path& path) {
  const fs::path whole = fs::absolute(path).lexically_normal();
  const std::string name = (whole.has_filename() ? whole : whole.parent_path()).filename();
  if (name.starts_with("sha256-")) return "";
  if (name.ends_with(".gguf")) return gguf_stem(name);
  return has_model_extension(name) ? fs::path(name).stem().string() : name;
}

// A mistyped path, such as models/llama.gguf, is not taken for a name on the hub.
std::optional<hub::Name> name_on_hub(const std::string& model) {
  std::error_code absent;
  if (fs::exists(fs::symlink_status(model, absent)) || model.starts_with(ollama_prefix)) return std::nullopt;
  std::optional<hub::Name> name = hub::parse_name(model);
  return name && (name->has_address || !has_model_extension(model)) ? name : std::nullopt;
}

Location locate(const ModelSource& source, hub::Need need) {
  const std::string& model = source.model;
  std::error_code failure;
  if (fs::exists(fs::symlink_status(model, failure))) {
    const fs::path path = look_into(model);
    return {path, name_of(path)};
  }
  if (model.starts_with(ollama_prefix)) {
    const std::string name = model.substr(ollama_prefix.size());
    ollama::Model found = ollama::find_model(name);
    if (source.is_reply_marker) std::erase_if(found.stops, source.is_reply_marker);
    return {found.parts.front(), name, found.stops, found.sampling, found.parts};
  }
  if (const std::optional<hub::Name> name = name_on_hub(model)) {
    return {hub::fetch(*name, need, source), model_name(model)};
  }
  if (model.starts_with("https://") || model.starts_with("http://")) {
    throw_file_error(model,
                     "this is not a link to a model on Hugging Face; download the file and give its path");
  }
  if (failure != std::errc::no_such_file_or_directory) {
    throw_file_error(model, "cannot open it: " + failure.message());
  }
  throw_file_error(model,
                   "no such file or folder; a model is a path, OWNER/NAME[:QUANT] or ollama:NAME[:TAG]");
}

// Where the GGUF in this file starts, if it has one.
std::optional<uint64_t> find_gguf(const File& file, std::string_view head) {
  if (head.starts_with(gguf_magic)) return 0;
  if (!may_be_llamafile(head)) return std::nullopt;
  return find_gguf_in_llamafile(file.size(),
                                [&](uint64_t offset, size_t most) { return file.read_up_to(offset, most); });
}

Vocabulary read_vocabulary(const fs::path& path) {
  if (is_folder(path)) return read_hf_vocabulary(path / "tokenizer.json");
  const auto file = std::make_shared<const File>(path);
  const std::string head = file->read_up_to(0, dllama_largest_header);
  return naming_file(path, [&] {
    if (is_safetensors(head)) return read_hf_vocabulary(path.parent_path() / "tokenizer.json");
    if (const auto start = find_gguf(*file, head)) return read_gguf_vocabulary(file, *start);
    if (is_dllama_tokenizer(head)) return parse_dllama_tokenizer(read_whole_file(path));
    if (is_dllama_model(head)) refuse("{}", needs_tokenizer);
    if (head.starts_with('{') || head.starts_with("\xEF\xBB\xBF{")) return read_hf_vocabulary(path);
    refuse_content("a GGUF, a .t or a tokenizer.json", head);
  });
}

ModelDescription read_folder(const fs::path& folder, bool with_vocabulary) {
  ModelDescription model = read_hf_model(folder);
  if (with_vocabulary) model.vocabulary = read_vocabulary(folder);
  return model;
}

ModelDescription read_model(const Location& location, bool with_vocabulary) {
  const fs::path& path = location.path;
  if (is_folder(path)) return read_folder(path, with_vocabulary);
  const auto file = std::make_shared<const File>(path);
  const std::string head = file->read_up_to(0, dllama_largest_header);
  return naming_file(path, [&] {
    if (is_safetensors(head) || (path.extension() == ".json" && head.starts_with('{'))) {
      refuse("this file is only part of a model; name its folder instead");
    }
    if (const auto start = find_gguf(*file, head)) {
      return read_gguf_model(file, *start, with_vocabulary, location.parts);
    }
    if (is_dllama_tokenizer(head)) refuse("expected a model, found a .t tokenizer; give it to --tokenizer");
    if (!is_dllama_model(head)) refuse_content("a GGUF, a llamafile or a .m model", head);
    ModelDescription model = parse_dllama_model(head, file->size());
    if (with_vocabulary) refuse("{}", needs_tokenizer);
    for (auto& [id, tensor] : model.tensors) tensor.file = file;
    return model;
  });
}

// Embeddings are often padded by a few hundred rows, and tokenizers by a padding token that has no row.
void fit_vocabulary(Vocabulary& vocabulary, size_t rows) {
  constexpr size_t most_padding = 8192;
  const size_t size = vocabulary.tokens.size();
  const auto beyond = vocabulary.kinds.begin() + static_cast<ptrdiff_t>(std::min(rows, size));
  const auto has_row = [&](Token token) { return static_cast<size_t>(token) < rows; };
  if (size + most_padding < rows ||
      std::find(beyond, vocabulary.kinds.end(), TokenKind::normal) != vocabulary.kinds.end() ||
      !has_row(vocabulary.bos.value_or(0)) || !has_row(vocabulary.eos.value_or(0)) ||
      !has_row(vocabulary.closing.value_or(0))) {
    refuse("the tokenizer does not belong to the model: expected {} tokens, found {}", rows, size);
  }
  if (size <= rows) return;
  vocabulary.tokens.resize(rows);
  vocabulary.kinds.resize(rows);
  if (!vocabulary.scores.empty()) vocabulary.scores.resize(rows);
  for (std::vector<Token>* list : {&vocabulary.end_tokens, &vocabulary.suppressed_tokens,
                                   &vocabulary.strip_before, &vocabulary.strip_after}) {
    std::erase_if(*list, std::not_fn(has_row));
  }
}

void add_stop_tokens(Vocabulary& vocabulary, const std::vector<std::string>& stops) {
  for (const std::string& stop : stops) {
    if (const std::optional<Token> token = find_special_token(vocabulary, stop)) {
      vocabulary.end_tokens.push_back(*token);
    }
  }
  complete_special_tokens(vocabulary);
}

template <class Open>
auto with_model_errors(const Open& open) {
  try {
    return open();
  } catch (const fs::filesystem_error& error) {
    throw_file_error(error.path1(), error.code().message());
  }
}

ModelDescription open_at(const Location& location, const fs::path& tokenizer) {
  const bool own_vocabulary = tokenizer.empty();
  ModelDescription model = read_model(location, own_vocabulary);
  if (!own_vocabulary) model.vocabulary = read_vocabulary(tokenizer);
  if (!location.name.empty()) model.name = location.name;
  if (model.name.empty()) model.name = model.keys.architecture;
  add_stop_tokens(model.vocabulary, location.stops);
  for (const auto& [name, value] : location.sampling) model.sampling[name] = value;
  naming_file(own_vocabulary ? location.path : tokenizer,
              [&] { fit_vocabulary(model.vocabulary, model.spec.vocab_size); });
  model.reopen = [=] { return with_model_errors([&] { return open_at(location, tokenizer); }); };
  return model;
}

}  // namespace

std::string model_name(const std::string& model) {
  if (model.starts_with(ollama_prefix)) return model.substr(ollama_prefix.size());
  const std::optional<hub::Name> name = name_on_hub(model);
  return !name ? name_of(model) : name->file.empty() ? model : name_of(name->file);
}

bool needs_download(const ModelSource& source) {
  const std::optional<hub::Name> name = name_on_hub(source.model);
  return name && !hub::is_cached(*name, source);
}

ModelDescription open_model(const ModelSource& source) {
  return with_model_errors([&] { return open_at(locate(source, hub::Need::model), source.tokenizer); });
}

Vocabulary open_vocabulary(const ModelSource& source) {
  return with_model_errors([&] {
    if (!source.tokenizer.empty()) return read_vocabulary(source.tokenizer);
    const Location location = locate(source, hub::Need::vocabulary);
    Vocabulary vocabulary = read_vocabulary(location.path);
    add_stop_tokens(vocabulary, location.stops);
    return vocabulary;
  });
}

fs::path pull_model(const ModelSource& source) {
  const std::optional<hub::Name> name = hub::parse_name(source.model);
  if (!name) {
    throw ModelError(fmt::format("expected OWNER/NAME[:QUANT] or a link to a model on Hugging Face, found {}",
                                 quote(source.model)));
  }
  return with_model_errors([&] { return hub::update(*name, source); });
}

void quantize_on_read(ModelDescription& model, WeightType type) {
  if (type != WeightType::f16 && type != WeightType::q8_0 && type != WeightType::q4_0) {
    throw ModelError(fmt::format("cannot quantise to {}; supported: F16, Q8_0, Q4_0", type_info(type).name));
  }
  for (const TensorSpec& entry : tensors_of(model.spec)) {
    Tensor& tensor = model.tensors.at(entry.id);
    if (entry.precision == Precision::exact || is_quantized(tensor.stored_type)) continue;
    const bool needs_more = entry.precision == Precision::eight_bits && type == WeightType::q4_0;
    const WeightType wanted = needs_more ? WeightType::q8_0 : type;
    if (tensor.shape.columns % type_info(wanted).block_weights == 0) tensor.type = wanted;
  }
  if (!model.reopen) return;
  model.reopen = [reopen = model.reopen, type] {
    ModelDescription again = reopen();
    quantize_on_read(again, type);
    return again;
  };
}

}  // namespace bramble
