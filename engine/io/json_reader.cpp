#include "engine/io/json_reader.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

namespace bramble {

// Takes the library's SAX events. Its own builder has no limits, searches an ordered object for each new key,
// and copies all of the members whenever one grows.
class JsonReader::TreeBuilder {
 public:
  using Tree = nlohmann::ordered_json;

  TreeBuilder(JsonReader& reader, const Sinks& sinks) : reader_(reader), sinks_(sinks) {
    open_.push_back({.name = ""});  // holds the whole tree
  }

  Tree take_tree() { return std::move(open_.front().values.front()); }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(const std::string& value) { return add(value); }
  bool binary(const Tree::binary_t& /*value*/) { return add(nullptr); }  // JSON text has none
  bool start_array(size_t /*size*/) { return open(); }
  bool start_object(size_t /*size*/) { return open(); }
  bool end_array() { return add(close().values); }

  bool key(const std::string& name) {
    open_.back().keys.push_back(name);
    return within(open_.back().keys.size(), reader_.limits_.members, "keys in one object");
  }

  bool end_object() {
    Container object = close();
    Tree::object_t members;
    members.reserve(object.keys.size());
    std::map<std::string_view, Tree*> places;
    for (size_t i = 0; i < object.keys.size(); ++i) {
      Tree*& place = places[object.keys[i]];
      if (place == nullptr) place = &members.emplace_back(object.keys[i], nullptr).second;
      *place = std::move(object.values[i]);
    }
    return add(std::move(members));
  }

  // Keeps the library's message, less its own error number and any long quotation of the input.
  bool parse_error(size_t offset, const std::string& /*token*/, const Tree::exception& error) {
    std::string_view reason = error.what();
    if (const size_t end = reason.find("] "); end != std::string_view::npos) reason.remove_prefix(end + 2);
    reason = reason.substr(0, reason.find("; last read")).substr(0, 300);
    reader_.fault_ = fmt::format("is not valid JSON: {} (byte {})", reason, offset);
    return false;
  }

 private:
  struct Container {
    std::optional<std::string> name;  // only on the way to a sink, so that a long key is not copied often
    const Sink* sink = nullptr;
    std::vector<std::string> keys;
    Tree::array_t values;
  };

  bool within(size_t count, size_t most, std::string_view what) {
    if (count > most) reader_.fault_ = fmt::format("has more than {} {}", most, what);
    return count <= most;
  }

  bool add(Tree value) {
    if (Container& parent = open_.back(); parent.sink == nullptr) {
      parent.values.push_back(std::move(value));
    } else {
      (*parent.sink)(parent.keys.empty() ? std::string() : parent.keys.back(), value);
      parent.keys.clear();
    }
    return within(++reader_.values_, reader_.limits_.values, "values");
  }

  bool open() {
    Container opened;
    if (const Container& parent = open_.back(); parent.name && parent.sink == nullptr) {
      std::string name = parent.name->empty() ? "" : *parent.name + ".";
      if (!parent.keys.empty()) name += parent.keys.back();
      if (const auto next = sinks_.lower_bound(name); next != sinks_.end() && next->first.starts_with(name)) {
        opened = {.name = name, .sink = next->first == name ? &next->second : nullptr};
      }
    }
    open_.push_back(std::move(opened));
    return within(open_.size() - 1, max_json_depth, "levels of nesting");
  }

  Container close() {
    Container closed = std::move(open_.back());
    open_.pop_back();
    return closed;
  }

  JsonReader& reader_;
  const Sinks& sinks_;
  std::vector<Container> open_;
};

std::optional<nlohmann::ordered_json> JsonReader::read(std::string_view text, const Sinks& sinks) {
  TreeBuilder builder(*this, sinks);
  if (!nlohmann::ordered_json::sax_parse(text, &builder)) return std::nullopt;
  return builder.take_tree();
}

}  // namespace bramble
