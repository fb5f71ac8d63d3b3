#include "server/settings/config_file.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>
#include <vector>

#include "engine/io/parsing.h"
#include "server/settings/nearest.h"
#include "server/settings/settings.h"
#include "server/settings/text_file.h"
#include "server/settings/values.h"

namespace bramble {
namespace {

bool is_key(const Setting& setting) {
  return !setting.is_flag_only() && setting.name != "config";
}

std::string place(const std::filesystem::path& path, const toml::source_region& region) {
  return fmt::format("{}, line {}", path.string(), region.begin.line);
}

std::string line_of(const std::string& text, size_t number) {
  std::istringstream lines(text);
  std::string line;
  for (size_t i = 0; i < number; ++i) std::getline(lines, line);
  return line;
}

toml::table parse_file(const std::filesystem::path& path) {
  std::string text;
  try {
    text = read_text_file(path, "the config file");
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const std::string line = line_of(text, error.source().begin.line);
    // The parser's description may quote the value.
    const std::string_view cause =
        mentions_api_key(line) ? "set it once, with the value in quotes" : error.description();
    throw UsageError(
        fmt::format("{}: not valid TOML: {}; a line reads like port = 8080 or model = 'my model.gguf'",
                    place(path, error.source()), cause));
  } catch (const UnreadableFile& error) {
    throw UsageError(error.what());
  }
}

const Setting& setting_for(std::string_view key, const std::string& where) {
  std::string name(key);
  std::ranges::replace(name, '_', '-');
  if (const Setting* setting = find_setting(name); setting != nullptr && is_key(*setting)) return *setting;

  std::vector<std::string> known;
  for (const Setting& setting : setting_table()) {
    if (is_key(setting)) known.emplace_back(setting.name);
  }
  const auto meant = nearest_setting(name, known);
  throw UsageError(fmt::format("{}: unknown key {}; {}", where, quote(key),
                               meant ? fmt::format("did you mean '{}'?", *meant)
                                     : "keys are named as the flags in 'bramble serve --help'"));
}

std::string scalar_text(const toml::node& node, const std::string& source) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* boolean = node.as_boolean()) return boolean->get() ? "true" : "false";
  throw UsageError(source + ": expected one string, number or boolean");
}

std::string value_text(const Setting& setting, const toml::node& node, const std::string& source) {
  const toml::array* items = node.as_array();
  if (items == nullptr || !setting.is_list()) return scalar_text(node, source);
  std::string joined;
  for (const toml::node& item : *items) joined += (joined.empty() ? "" : ",") + scalar_text(item, source);
  return joined;
}

}  // namespace

GivenValues read_config_file(const std::filesystem::path& path) {
  const toml::table document = parse_file(path);
  GivenValues values;
  for (const auto& [key, node] : document) {
    const std::string where = place(path, node.source());
    if (node.is_table()) {
      throw UsageError(
          fmt::format("{}: unknown section {}; all keys go at the top level", where, quote(key.str())));
    }
    const Setting& setting = setting_for(key.str(), where);
    const std::string source = fmt::format("{}: {}", where, key.str());
    if (!values.emplace(&setting, GivenValue{value_text(setting, node, source), source}).second) {
      throw UsageError(source + ": set twice");
    }
  }
  return values;
}

}  // namespace bramble
