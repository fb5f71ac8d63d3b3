// Strict, read-only JSON from outside. A value of the wrong type is refused by name, with what was expected
// and found (std::invalid_argument). An absent member reads as null, and null yields the fallback.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace bramble {

class CheckedJson {
 public:
  // Receives the entries of one large array or object as they are parsed, in place of keeping them.
  using Sink = std::function<void(const std::string& key, const CheckedJson& value)>;
  using Sinks = std::map<std::string, Sink>;  // by name, such as "model.vocab"

  CheckedJson() = default;
  CheckedJson(std::shared_ptr<const nlohmann::ordered_json> value, std::string name);

  static CheckedJson parse(std::string_view text, const Sinks& sinks = {});
  // Throws ModelError.
  static CheckedJson load(const std::filesystem::path& path);

  bool is_null() const;
  bool is_string() const;
  bool is_array() const;
  bool is_object() const;
  bool has(const std::string& key) const;

  // Searches the keys in turn; members() is for going through a large object.
  CheckedJson operator[](const std::string& key) const;
  // This value, or `other` if this is null.
  CheckedJson or_else(const CheckedJson& other) const { return is_null() ? other : *this; }
  // This object, with the members of `defaults` that it lacks.
  CheckedJson with_defaults(const CheckedJson& defaults) const;
  std::vector<CheckedJson> items() const;
  std::vector<std::pair<std::string, CheckedJson>> members() const;

  std::string string(const std::optional<std::string>& fallback = {}) const;
  uint64_t count(std::optional<uint64_t> fallback = {}) const;
  double number(std::optional<double> fallback = {}) const;
  bool boolean(bool fallback) const;
  std::string dump() const;

 private:
  [[noreturn]] void refuse_type(std::string_view expected) const;

  std::shared_ptr<const nlohmann::ordered_json> value_;
  std::string name_;
};

}  // namespace bramble
