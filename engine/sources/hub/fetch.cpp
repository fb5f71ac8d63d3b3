#include "engine/sources/hub/fetch.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "engine/formats/gguf/container.h"
#include "engine/formats/hugging_face/folder.h"
#include "engine/formats/hugging_face/sentence_modules.h"
#include "engine/io/parsing.h"
#include "engine/io/url.h"
#include "engine/sources/hub/checksum.h"
#include "engine/sources/hub/model_cache.h"
#include "engine/spec/family.h"

namespace bramble::hub {
namespace {

namespace fs = std::filesystem;

// A quantisation is in upper case, so it cannot clash with the other two. What a link says follows an @.
std::string ref_for(const Name& name, Need need) {
  std::string ref = name.quant;
  if (ref.empty()) ref = need == Need::model || !name.file.empty() ? "default" : "vocabulary";
  const std::string path = name.folder + name.file;
  if (name.revision == "main" && path.empty()) return ref;
  return fmt::format("{}@{}@{}", ref, percent_encode(name.revision), percent_encode(path));
}

// The first file of a model is its GGUF, or any file of its folder.
fs::path model_path(const fs::path& first_file) {
  return is_model_file(first_file.string()) ? first_file : first_file.parent_path();
}

bool may_be_safetensors(const Name& name) {
  return name.quant.empty() && name.folder.empty() && name.file.empty();
}

bool is_offline() {
  const std::string value = environment("HF_HUB_OFFLINE");
  return std::ranges::any_of(
      std::initializer_list<const char*>{"1", "true", "True", "TRUE", "yes", "YES", "on", "ON"},
      [&](const char* word) { return value == word; });
}

// Chooses the files of one model and puts them in the cache.
class Download {
 public:
  Download(const Name& name, const ModelSource& source)
      : name_(name), source_(source), cache_(source.cache_dir, name), repository_(name, source.stop) {}

  fs::path run(Need need) {
    if (!may_be_safetensors(name_) || !add_folder(need)) add_gguf();
    cache_.record(ref_for(name_, need), repository_.revision(), files_);
    return model_path(snapshot() / files_.front());
  }

 private:
  fs::path snapshot() const { return cache_.snapshot(repository_.revision()); }

  // The lock waits until there is a file to store, so that a misspelt name leaves nothing in the cache.
  void store(const RemoteFile& file) {
    if (!lock_) lock_ = cache_.lock(source_.stop);
    const fs::path target = snapshot() / file.path;
    fs::create_directories(target.parent_path());
    const bool present = is_file(target) && (!file.size || fs::file_size(target) == *file.size);
    if (!present && !cache_.reuse(file, target, source_.stop)) {
      repository_.download(file, target, source_.on_progress);
    }
    files_.push_back(file.path);
  }

  bool add_if_present(const std::string& path) {
    const std::optional<RemoteFile> file = repository_.find(path);
    if (file) store(*file);
    return file.has_value();
  }

  void add(const std::string& path) {
    if (!add_if_present(path)) {
      throw ModelError(fmt::format("{} has no file {}", name_.repository(), quote(path)));
    }
  }

  void add_tokenizer_settings() {
    for (const char* path : {"tokenizer_config.json", "generation_config.json", "chat_template.jinja"}) {
      add_if_present(path);
    }
  }

  void add_sentence_modules() {
    if (!add_if_present(hf_modules_file)) return;
    for (const std::string& path : sentence_module_files(snapshot())) add_if_present(path);
    read_hf_settings(snapshot());
  }

  bool add_folder(Need need) {
    if (need == Need::vocabulary) {
      if (!add_if_present("tokenizer.json")) return false;
      add_if_present("config.json");
      add_tokenizer_settings();
      return true;
    }
    std::optional<RemoteFile> weights = repository_.find(hf_weights_file);
    if (!weights) weights = repository_.find(hf_index_file);
    if (!weights) return false;

    // A model that cannot run is refused before its gigabytes are fetched.
    add("config.json");
    naming_file(name_.repository(), [&] {
      ModelKeys keys = keys_from_config(CheckedJson::load(snapshot() / "config.json"));
      describe_model(keys, RopePairs::halves);
    });
    add_sentence_modules();
    if (source_.tokenizer.empty()) {
      add("tokenizer.json");
    } else {
      add_if_present("tokenizer.json");
    }
    add_tokenizer_settings();
    if (source_.tokenizer.empty()) read_hf_vocabulary(snapshot() / "tokenizer.json");

    store(*weights);
    if (weights->path == hf_index_file) {
      for (const std::string& shard : read_hf_shards(snapshot() / hf_index_file)) add(shard);
    }
    return true;
  }

  void add_parts(const std::string& path) {
    for (const std::string& part : gguf_part_names(path)) add(part);
  }

  void add_gguf() {
    if (!name_.file.empty()) {
      add_parts(name_.file);
      return;
    }
    const Listing listing = repository_.list();
    if (const std::optional<std::string> chosen = choose_gguf(name_, listing.files)) {
      add_parts(*chosen);
      return;
    }
    if (listing.files.empty()) {
      for (const std::string& path : likely_gguf_names(name_)) {
        if (add_if_present(path)) return;
      }
    }
    if (!listing.failure.empty()) {
      throw Unavailable(
          fmt::format("the hub did not list the files of {}, and no GGUF of a usual name is there; "
                      "a link to the file needs no list ({})",
                      name_.repository(), listing.failure));
    }
    refuse_choice(listing.files);
  }

  [[noreturn]] void refuse_choice(const std::vector<std::string>& listed) const {
    std::string offered;
    for (const std::string& path : gguf_models(listed)) {
      offered.append(offered.empty() ? "" : ", ").append(quote(path));
    }
    const std::string repository = name_.repository();
    if (!offered.empty()) {
      throw ModelError(fmt::format("{0} has no {1} GGUF{2}; name one of these as {0}:QUANT: {3}", repository,
                                   name_.quant.empty() ? "usual" : name_.quant,
                                   name_.folder.empty() ? "" : " in " + quote(name_.folder), offered));
    }
    if (!name_.folder.empty()) {
      throw ModelError(fmt::format("{} has no GGUF in {}, and safetensors are read only from its top folder",
                                   repository, quote(name_.folder)));
    }
    if (!name_.quant.empty()) {
      throw ModelError(
          fmt::format("found no {0} GGUF in {1}; if it has safetensors, leave out :{0} and use --quantize",
                      name_.quant, repository));
    }
    throw Unavailable(fmt::format(
        "{} is not a file or folder here, and the hub has neither safetensors nor a GGUF under that name",
        repository));
  }

  const Name& name_;
  const ModelSource& source_;
  ModelCache cache_;
  Repository repository_;
  std::unique_ptr<Descriptor> lock_;
  std::vector<std::string> files_;
};

// A whole model that Hugging Face's own tools have downloaded.
std::optional<fs::path> find_shared(const Name& name, Need need) {
  const fs::path cache = hugging_face_cache(name);
  const fs::path ref = cache / "refs" / name.revision;
  const std::string commit = is_file(ref) ? read_whole_file(ref).substr(0, 40) : name.revision;
  fs::path snapshot = cache / "snapshots" / commit;
  if (!is_hex(commit, 40) || !is_folder(snapshot)) return std::nullopt;

  const auto has = [&](const std::string& file) { return is_file(snapshot / file); };
  if (may_be_safetensors(name) && has("tokenizer.json")) {
    if (need == Need::vocabulary) return snapshot;
    const bool has_weights =
        has(hf_weights_file) ||
        (has(hf_index_file) && std::ranges::all_of(read_hf_shards(snapshot / hf_index_file), has));
    if (has_weights && has("config.json")) return snapshot;
  }
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(snapshot)) {
    files.push_back(entry.path().lexically_relative(snapshot));
  }
  const std::optional<std::string> chosen = name.file.empty() ? choose_gguf(name, files) : name.file;
  if (chosen && std::ranges::all_of(gguf_part_names(*chosen), has)) return snapshot / *chosen;
  return std::nullopt;
}

}  // namespace

fs::path fetch(const Name& name, Need need, const ModelSource& source) {
  const ModelCache cache(source.cache_dir, name);
  for (const Need cached : {Need::model, need}) {
    const std::optional<fs::path> file = cache.find(ref_for(name, cached));
    // Earlier versions could choose a draft head for the model.
    if (file && (!name.file.empty() || !starts_as_companion(*file))) return model_path(*file);
  }
  try {
    if (is_offline()) {
      throw Unavailable(
          fmt::format("{} is not a file or folder here, nor in the cache, and HF_HUB_OFFLINE forbids "
                      "downloading it",
                      source.model));
    }
    return Download(name, source).run(need);
  } catch (const Unavailable&) {
    const std::optional<fs::path> shared = find_shared(name, need);
    if (!shared) throw;
    spdlog::info("using the copy in the Hugging Face cache, {}", shared->string());
    return *shared;
  }
}

bool is_cached(const Name& name, const ModelSource& source) {
  return ModelCache(source.cache_dir, name).find(ref_for(name, Need::model)).has_value();
}

fs::path update(const Name& name, const ModelSource& source) {
  return is_offline() ? fetch(name, Need::model, source) : Download(name, source).run(Need::model);
}

}  // namespace bramble::hub
