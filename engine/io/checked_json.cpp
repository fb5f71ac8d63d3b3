#include "engine/io/checked_json.h"

#include <nlohmann/json.hpp>

#include "engine/io/file.h"
#include "engine/io/json_line.h"
#include "engine/io/json_reader.h"
#include "engine/io/parsing.h"

namespace bramble {
namespace {

using nlohmann::ordered_json;

std::string member_name(const std::string& parent, const std::string& key) {
  return parent.empty() ? key : parent + "." + key;
}

}  // namespace

CheckedJson::CheckedJson(std::shared_ptr<const ordered_json> value, std::string name)
    : value_(std::move(value)), name_(std::move(name)) {}

CheckedJson CheckedJson::parse(std::string_view text, const Sinks& sinks) {
  const size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (first == std::string_view::npos || (text[first] != '{' && text[first] != '[')) {
    refuse_content("JSON", text);
  }
  JsonReader::Sinks unchecked;
  for (const auto& named : sinks) {
    unchecked[named.first] = [&named](const std::string& key, const ordered_json& value) {
      named.second(key, CheckedJson({std::shared_ptr<void>(), &value}, named.first));
    };
  }
  JsonReader reader;
  std::optional<ordered_json> tree = reader.read(text, unchecked);
  if (!tree) refuse("the text {}", reader.fault());
  return {std::make_shared<const ordered_json>(std::move(*tree)), ""};
}

CheckedJson CheckedJson::load(const std::filesystem::path& path) {
  return naming_file(path, [&] { return parse(read_whole_file(path)); });
}

CheckedJson CheckedJson::with_defaults(const CheckedJson& defaults) const {
  if (!is_object()) refuse_type("an object");
  auto merged = std::make_shared<ordered_json>(*value_);
  for (const auto& member : defaults.value_->items()) {
    merged->emplace(member.key(), ordered_json(member.value()));
  }
  return {std::move(merged), name_};
}

bool CheckedJson::is_null() const {
  return value_ == nullptr || value_->is_null();
}

bool CheckedJson::is_string() const {
  return value_ != nullptr && value_->is_string();
}

bool CheckedJson::is_array() const {
  return value_ != nullptr && value_->is_array();
}

bool CheckedJson::is_object() const {
  return value_ != nullptr && value_->is_object();
}

bool CheckedJson::has(const std::string& key) const {
  return is_object() && value_->contains(key);
}

CheckedJson CheckedJson::operator[](const std::string& key) const {
  if (!is_null() && !is_object()) refuse_type("an object");
  return {{value_, has(key) ? &value_->at(key) : nullptr}, member_name(name_, key)};
}

std::vector<CheckedJson> CheckedJson::items() const {
  std::vector<CheckedJson> items;
  if (is_null()) return items;
  if (!is_array()) refuse_type("an array");
  for (const ordered_json& item : *value_) {
    items.push_back({{value_, &item}, fmt::format("{}[{}]", name_, items.size())});
  }
  return items;
}

std::vector<std::pair<std::string, CheckedJson>> CheckedJson::members() const {
  if (!is_object()) refuse_type("an object");
  std::vector<std::pair<std::string, CheckedJson>> members;
  for (const auto& [key, value] : value_->get_ref<const ordered_json::object_t&>()) {
    members.emplace_back(key, CheckedJson({value_, &value}, member_name(name_, key)));
  }
  return members;
}

std::string CheckedJson::string(const std::optional<std::string>& fallback) const {
  if (is_null() && fallback) return *fallback;
  if (!is_string()) refuse_type("a string");
  return value_->get<std::string>();
}

uint64_t CheckedJson::count(std::optional<uint64_t> fallback) const {
  if (is_null() && fallback) return *fallback;
  if (is_null() || !value_->is_number_unsigned()) refuse_type("a whole number");
  return value_->get<uint64_t>();
}

double CheckedJson::number(std::optional<double> fallback) const {
  if (is_null() && fallback) return *fallback;
  if (is_null() || !value_->is_number()) refuse_type("a number");
  return value_->get<double>();
}

bool CheckedJson::boolean(bool fallback) const {
  if (is_null()) return fallback;
  if (!value_->is_boolean()) refuse_type("true or false");
  return value_->get<bool>();
}

std::string CheckedJson::dump() const {
  return is_null() ? "null" : json_line(*value_);
}

void CheckedJson::refuse_type(std::string_view expected) const {
  refuse("expected {} for {}, found {}", expected, name_.empty() ? "the whole" : quote(name_),
         is_null() ? "nothing" : quote(dump()));
}

}  // namespace bramble
