#include "engine/text/grammar/notation.h"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "engine/io/json_line.h"

namespace bramble {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> json_and_python_words{
    {{"true", "True"}, {"false", "False"}, {"null", "None"}}};

}  // namespace

const Notation& json_notation() {
  static const Notation notation;
  return notation;
}

std::string_view python_word(std::string_view json_word) {
  for (const auto& [json, python] : json_and_python_words) {
    if (json == json_word) return python;
  }
  return json_word;
}

std::string_view json_word(std::string_view python_word) {
  for (const auto& [json, python] : json_and_python_words) {
    if (python == python_word) return json;
  }
  return python_word;
}

SymbolSet first_of_bare_names() {
  SymbolSet taken{{0, ' '}};
  for (const char32_t sign : std::u32string_view(U"\"'),<}")) taken.add({sign, sign});
  return SymbolSet::characters().without(taken);
}

std::string escaped_byte(char byte, const Quoting& quoting) {
  if (quoting.escapes == Quoting::Escapes::none) return {byte};
  if (byte == '\\' || byte == quoting.close[0]) return {'\\', byte};
  if (static_cast<unsigned char>(byte) >= ' ') return {byte};
  const size_t index = std::string_view("\b\f\n\r\t").find(byte);
  if (index != std::string_view::npos) return {'\\', "bfnrt"[index]};
  return fmt::format("\\u{:04x}", static_cast<int>(byte));
}

std::optional<std::string> in_quotes(std::string_view text, const Quoting& quoting) {
  if (!quoting.excluded().empty() && text.find(quoting.excluded()) != std::string_view::npos) {
    return std::nullopt;
  }
  std::string result(quoting.open);
  for (const char byte : text) result += escaped_byte(byte, quoting);
  return result.append(quoting.close);
}

std::string written_in(const Notation& notation, const nlohmann::ordered_json& value) {
  if (value.is_string()) return in_quotes(value.get_ref<const std::string&>(), notation.strings[0]).value();
  if (!value.is_structured()) {
    const std::string word = json_line(value);
    return notation.has_python_words ? std::string(python_word(word)) : word;
  }
  std::string text;
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (item != value.begin()) text += ", ";
    if (value.is_object()) {
      const Quoting& name = notation.names[0];
      text += in_quotes(item.key(), name).value_or(item.key() + std::string(name.close));
      if (name.close.ends_with(':')) text += ' ';
    }
    text += written_in(notation.inside(), *item);
  }
  return value.is_array() ? '[' + text + ']' : fmt::format("{}{}{}", notation.open, text, notation.close);
}

}  // namespace bramble
