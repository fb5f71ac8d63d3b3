// The one reader of JSON from outside: files, requests and other servers' answers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace bramble {

constexpr size_t max_json_depth = 64;  // copying and printing recurse

struct JsonLimits {
  size_t members = SIZE_MAX;  // of one object
  size_t values = SIZE_MAX;   // of all the texts that one reader reads
};

// Keys keep their order, and a repeated key keeps its first place and its last value.
class JsonReader {
 public:
  // Receives the entries of one large array or object as they are read, in place of keeping them.
  using Sink = std::function<void(const std::string& key, const nlohmann::ordered_json& value)>;
  using Sinks = std::map<std::string, Sink>;  // by name, such as "model.vocab"

  explicit JsonReader(JsonLimits limits = {}) : limits_(limits) {}

  // Nothing if the text is not JSON or is past a limit.
  std::optional<nlohmann::ordered_json> read(std::string_view text, const Sinks& sinks = {});
  // Why that was, as the rest of a sentence: "has more than 64 levels of nesting".
  const std::string& fault() const { return fault_; }
  bool has_too_many_values() const { return values_ > limits_.values; }

 private:
  class TreeBuilder;

  JsonLimits limits_;
  size_t values_ = 0;
  std::string fault_;
};

}  // namespace bramble
