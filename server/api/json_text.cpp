#include "server/api/json_text.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "engine/io/json_line.h"
#include "server/api/api_error.h"

namespace bramble {
namespace {

// The library's message, less its own error number and any long quotation of the input.
std::string_view reason_of(const Json::exception& error) {
  std::string_view reason = error.what();
  if (const size_t end = reason.find("] "); end != std::string_view::npos) reason.remove_prefix(end + 2);
  return reason.substr(0, reason.find("; last read")).substr(0, 300);
}

// Takes the library's SAX events. Its own builder has no limits, searches an ordered object for each new key,
// and copies all of the members whenever one grows.
class TreeBuilder {
 public:
  explicit TreeBuilder(size_t& values) : values_(values) {}

  Json take_tree() { return std::move(open_.front().values.front()); }
  // Why parsing has stopped; it reads on from "the body".
  const std::string& fault() const { return fault_; }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(const std::string& value) { return add(value); }
  bool binary(const Json::binary_t& /*value*/) { return add(nullptr); }  // JSON text has none
  bool start_array(size_t /*size*/) { return open(); }
  bool start_object(size_t /*size*/) { return open(); }
  bool end_array() { return add(close().values); }

  bool key(const std::string& name) {
    open_.back().keys.push_back(name);
    return within(open_.back().keys.size(), max_json_members, "keys in one object");
  }

  // A repeated key keeps its first place and its last value.
  bool end_object() {
    auto [keys, values] = close();
    Json::object_t members;
    members.reserve(keys.size());
    std::map<std::string_view, Json*> places;
    for (size_t i = 0; i < keys.size(); ++i) {
      Json*& place = places[keys[i]];
      if (place == nullptr) place = &members.emplace_back(keys[i], nullptr).second;
      *place = std::move(values[i]);
    }
    return add(std::move(members));
  }

  bool parse_error(size_t /*offset*/, const std::string& /*token*/, const Json::exception& error) {
    fault_ = fmt::format("is not valid JSON: {}", reason_of(error));
    return false;
  }

 private:
  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool within(size_t count, size_t most, std::string_view what) {
    if (count > most) fault_ = fmt::format("has more than {} {}", most, what);
    return count <= most;
  }

  bool add(Json value) {
    open_.back().values.push_back(std::move(value));
    return within(++values_, max_json_values, "values");
  }

  bool open() {
    open_.emplace_back();
    return within(open_.size() - 1, max_json_depth, "levels of nesting");
  }

  Container close() {
    Container closed = std::move(open_.back());
    open_.pop_back();
    return closed;
  }

  size_t& values_;
  std::vector<Container> open_ = std::vector<Container>(1);  // the first is for the whole tree
  std::string fault_;
};

// A binary value holds printed text.
void append_json(const Json& value, std::string& text) {
  if (value.is_binary()) {
    text.append(reinterpret_cast<const char*>(value.get_binary().data()), value.get_binary().size());
  } else if (value.is_structured()) {
    text += value.is_array() ? '[' : '{';
    for (auto item = value.begin(); item != value.end(); ++item) {
      if (item != value.begin()) text += ',';
      if (value.is_object()) text.append(json_line(Json(item.key()))).push_back(':');
      append_json(*item, text);
    }
    text += value.is_array() ? ']' : '}';
  } else {
    text += json_line(value);
  }
}

}  // namespace

Json JsonParser::parse_body(std::string_view text) {
  TreeBuilder builder(values_);
  if (!Json::sax_parse(text, &builder)) {
    throw ApiError(400, "the body " + builder.fault(), "", "invalid_json");
  }
  return builder.take_tree();
}

Json JsonParser::parse_or_keep(const std::string& text, const std::string& param) {
  TreeBuilder builder(values_);
  if (Json::sax_parse(std::string_view(text), &builder)) return builder.take_tree();
  if (values_ <= max_json_values) return text;
  throw ApiError(400, fmt::format("with the JSON in {}, the body {}", param, builder.fault()), param,
                 "invalid_json");
}

Json parse_json(std::string_view text) {
  return JsonParser().parse_body(text);
}

std::string print_json(const Json& value) {
  std::string text;
  append_json(value, text);
  return text;
}

Json printed(const Json& value) {
  const std::string text = print_json(value);
  return Json::binary(std::vector<uint8_t>(text.begin(), text.end()));
}

}  // namespace bramble
