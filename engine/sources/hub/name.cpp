#include "engine/sources/hub/name.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "engine/formats/gguf/container.h"
#include "engine/io/file.h"
#include "engine/io/letter_case.h"
#include "engine/io/url.h"

namespace bramble::hub {
namespace {

// Files that publishers put beside a model: its image encoder, its importance matrix and its draft heads.
constexpr std::string_view companion_words[] = {"mmproj", "imatrix", "mtp-", "eagle3-", "dflash-", "dspark-"};

std::string file_name_of(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

// "MTP" in capitals marks a whole model that has kept that layer.
bool has_companion_word(const std::string& path) {
  const std::string name = file_name_of(path);
  return std::ranges::any_of(companion_words, [&](std::string_view word) {
    return (word == "mtp-" ? name : lower_case(name)).find(word) != std::string::npos;
  });
}

bool is_name_part(std::string_view part) {
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  return !part.empty() && part.size() <= 96 && part[0] != '.' && std::ranges::all_of(part, allowed);
}

std::vector<std::string> wanted_quants(const Name& name) {
  if (!name.quant.empty()) return {name.quant};
  return {"Q4_K_M", "Q4_0", "Q8_0"};
}

// As a whole word, so that F16 is not found in BF16, nor Q4_K in Q4_K_M.
bool has_quant(const std::string& file, const std::string& quant) {
  std::string words = "-" + upper_case(gguf_stem(file)) + "-";
  const auto is_separator = [](char letter) { return letter == '.' || letter == '/'; };
  std::ranges::replace_if(words, is_separator, '-');
  std::string word = quant + "-";
  std::ranges::replace_if(word, is_separator, '-');
  return words.find("-" + word) != std::string::npos || words.ends_with("_" + word);
}

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!lower_case(text).starts_with(lower_case(prefix))) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool remove_address(std::string_view& text) {
  std::string mirror = environment("HF_ENDPOINT");
  while (mirror.ends_with('/')) mirror.pop_back();
  if (!mirror.empty() && remove_prefix(text, mirror + "/")) return true;
  std::string_view rest = text;
  for (const char* optional : {"https://", "http://", "www."}) remove_prefix(rest, optional);
  if (!remove_prefix(rest, "huggingface.co/") && !remove_prefix(rest, "hf.co/")) return false;
  text = rest;
  return true;
}

// Removes the text up to the next slash, and the slash.
std::string take_part(std::string_view& text) {
  const size_t slash = text.find('/');
  std::string part(text.substr(0, slash));
  text.remove_prefix(slash == std::string_view::npos ? text.size() : slash + 1);
  return part;
}

// What follows a repository in a link: tree/REVISION[/FOLDER], or blob or resolve, then /REVISION/FILE.
bool read_place(std::string_view text, Name& name) {
  const std::string view = take_part(text);
  if (view != "tree" && view != "blob" && view != "resolve") return false;
  name.revision = remove_prefix(text, "refs/pr/") ? "refs/pr/" : "";
  name.revision += percent_decode(take_part(text));
  const std::string path = percent_decode(text);
  if (!is_contained_path(name.revision)) return false;
  if (path.empty()) return true;
  if (is_model_file(path)) {
    name.file = gguf_part_names(path).front();
  } else {
    name.folder = view == "tree" ? path + "/" : path.substr(0, path.rfind('/') + 1);
  }
  return is_contained_path(path);
}

}  // namespace

std::optional<Name> parse_name(std::string_view text) {
  Name name;
  name.has_address = remove_address(text);
  if (name.has_address) {
    text = text.substr(0, text.find_first_of("?#"));
    if (text.ends_with('/')) text.remove_suffix(1);
  } else if (std::ranges::count(text, '/') != 1) {
    return std::nullopt;
  }
  name.owner = take_part(text);
  name.model = take_part(text);
  if (const size_t colon = name.model.find(':'); colon != std::string::npos) {
    name.quant = upper_case(name.model.substr(colon + 1));
    name.model.resize(colon);
    if (!is_name_part(name.quant)) return std::nullopt;
    if (name.quant == "LATEST") name.quant.clear();  // what Ollama calls the default
  }
  if (!is_name_part(name.owner) || !is_name_part(name.model)) return std::nullopt;
  if (!text.empty() && !read_place(text, name)) return std::nullopt;
  return name;
}

std::string to_string(const Name& name) {
  std::string text = name.repository() + (name.quant.empty() ? "" : ":" + name.quant);
  const std::string path = name.folder + name.file;
  if (name.revision == "main" && path.empty()) {
    constexpr std::string_view other_endings[] = {".t", ".safetensors", ".json", ".bin"};
    const auto is_ending = [&](std::string_view ending) { return text.ends_with(ending); };
    return is_model_file(text) || std::ranges::any_of(other_endings, is_ending) ? "hf.co/" + text : text;
  }
  text =
      fmt::format("hf.co/{}/{}/{}", text, name.file.empty() ? "tree" : "blob", percent_encode(name.revision));
  for (std::string_view rest = path; !rest.empty();) text.append("/").append(percent_encode(take_part(rest)));
  return text;
}

bool is_model_file(std::string_view path) {
  return path.ends_with(".gguf") || path.ends_with(".llamafile") || path.ends_with(".m");
}

bool starts_as_companion(const std::string& path) {
  const std::string name = file_name_of(path);
  return std::ranges::any_of(companion_words, [&](std::string_view word) { return name.starts_with(word); });
}

std::vector<std::string> gguf_models(std::vector<std::string> files) {
  std::erase_if(files, [](const std::string& file) {
    return !file.ends_with(".gguf") || starts_as_companion(file) ||
           lower_case(file).find("mmproj") != std::string::npos;
  });
  // A word that every name has, as in NAME-imatrix-Q4_0.gguf, belongs to the model's own name.
  if (!std::ranges::all_of(files, has_companion_word)) std::erase_if(files, has_companion_word);
  for (std::string& file : files) file = gguf_part_names(file).front();
  std::ranges::sort(files);
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

std::optional<std::string> choose_gguf(const Name& name, std::vector<std::string> files) {
  std::erase_if(files, [&](const std::string& file) { return !file.starts_with(name.folder); });
  files = gguf_models(std::move(files));
  // Of several that match, the shortest name is the plain variant.
  std::ranges::sort(files, {}, [](const std::string& file) { return std::pair(file.size(), file); });
  for (const std::string& quant : wanted_quants(name)) {
    for (const std::string& file : files) {
      if (has_quant(file, quant)) return file;
    }
  }
  if (name.quant.empty() && files.size() == 1) return files.front();
  return std::nullopt;
}

std::vector<std::string> likely_gguf_names(const Name& name) {
  const bool has_suffix = upper_case(name.model).ends_with("-GGUF");
  const std::string stem = has_suffix ? name.model.substr(0, name.model.rfind('-')) : name.model;
  std::vector<std::string> names;
  for (const std::string& quant : wanted_quants(name)) {
    names.push_back(fmt::format("{}{}-{}.gguf", name.folder, stem, quant));
    names.push_back(name.folder + lower_case(file_name_of(names.back())));
    names.push_back(fmt::format("{}{}.{}.gguf", name.folder, stem, quant));
  }
  return names;
}

}  // namespace bramble::hub
