#include "engine/sources/hub/name.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "engine/formats/gguf/container.h"

namespace bramble::hub {
namespace {

std::string upper_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return text;
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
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

}  // namespace

std::optional<Name> parse_name(std::string_view text) {
  for (const std::string_view prefix : {"https://huggingface.co/", "huggingface.co/", "hf.co/"}) {
    if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
  }
  Name name;
  if (const size_t colon = text.find(':'); colon != std::string_view::npos) {
    name.quant = upper_case(std::string(text.substr(colon + 1)));
    if (!is_name_part(name.quant)) return std::nullopt;
    text = text.substr(0, colon);
  }
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  name.owner = text.substr(0, slash);
  name.model = text.substr(slash + 1);
  if (!is_name_part(name.owner) || !is_name_part(name.model)) return std::nullopt;
  return name;
}

std::optional<std::string> choose_gguf(const Name& name, std::vector<std::string> files) {
  std::erase_if(files, [](const std::string& file) {
    return !file.ends_with(".gguf") || lower_case(file).find("mmproj") != std::string::npos ||
           gguf_part_names(file).front() != file;
  });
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
    names.push_back(fmt::format("{}-{}.gguf", stem, quant));
    names.push_back(lower_case(names.back()));
    names.push_back(fmt::format("{}.{}.gguf", stem, quant));
  }
  return names;
}

}  // namespace bramble::hub
