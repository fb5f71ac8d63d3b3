#include "engine/io/checked_json.h"

#include <nlohmann/json.hpp>

#include "engine/io/file.h"
#include "engine/io/json_line.h"
#include "engine/io/parsing.h"
#include "engine/io/saved_file.h"

namespace bramble {
namespace {

using nlohmann::json;

// Copying or printing a value recurses, so depth is bounded while parsing.
constexpr size_t max_depth = 64;

std::string member_name(const std::string& parent, const std::string& key) {
  return parent.empty() ? key : parent + "." + key;
}

// nlohmann's SAX interface.
class TreeBuilder {
 public:
  explicit TreeBuilder(const CheckedJson::Sinks& sinks) : sinks_(sinks) {}

  std::shared_ptr<const json> root() const { return root_; }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(value); }
  static bool binary(json::binary_t& /*value*/) { return false; }
  bool start_object(size_t /*size*/) { return open(json::object()); }
  bool start_array(size_t /*size*/) { return open(json::array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& text) {
    open_.back().key = text;
    return true;
  }

  static bool parse_error(size_t position, const std::string& /*token*/, const json::exception& /*error*/) {
    refuse("the JSON is cut short or damaged at byte {}", position);
  }

 private:
  struct Container {  // NOLINT(bugprone-exception-escape): json's destructor allocates
    json value;
    std::string name;
    const CheckedJson::Sink* sink;
    std::string key;
  };

  bool open(json empty) {
    if (open_.size() == max_depth) refuse("the JSON is nested more than {} deep", max_depth);
    std::string name = open_.empty() ? "" : member_name(open_.back().name, open_.back().key);
    const auto sink = sinks_.find(name);
    open_.push_back({std::move(empty), std::move(name), sink == sinks_.end() ? nullptr : &sink->second});
    return true;
  }

  bool close() {
    json value = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(value));
  }

  bool add(json value) {
    if (open_.empty()) {
      root_ = std::make_shared<const json>(std::move(value));
    } else if (Container& parent = open_.back(); parent.sink != nullptr) {
      (*parent.sink)(parent.key, CheckedJson({std::shared_ptr<const json>(), &value}, parent.name));
    } else if (parent.value.is_array()) {
      parent.value.push_back(std::move(value));
    } else {
      parent.value[parent.key] = std::move(value);
    }
    return true;
  }

  const CheckedJson::Sinks& sinks_;
  std::vector<Container> open_;
  std::shared_ptr<const json> root_;
};

}  // namespace

CheckedJson::CheckedJson(std::shared_ptr<const json> value, std::string name)
    : value_(std::move(value)), name_(std::move(name)) {}

CheckedJson CheckedJson::parse(std::string_view text, const Sinks& sinks) {
  const size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (first == std::string_view::npos || (text[first] != '{' && text[first] != '[') ||
      !failed_download(text).empty()) {
    refuse_content("JSON", text);
  }
  TreeBuilder builder(sinks);
  json::sax_parse(text.begin(), text.end(), &builder);
  return {builder.root(), ""};
}

CheckedJson CheckedJson::load(const std::filesystem::path& path) {
  return naming_file(path, [&] { return parse(read_whole_file(path)); });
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
  for (const json& item : *value_) {
    items.push_back({{value_, &item}, fmt::format("{}[{}]", name_, items.size())});
  }
  return items;
}

std::vector<std::pair<std::string, CheckedJson>> CheckedJson::members() const {
  if (!is_object()) refuse_type("an object");
  std::vector<std::pair<std::string, CheckedJson>> members;
  for (const auto& member : value_->items()) members.emplace_back(member.key(), (*this)[member.key()]);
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
