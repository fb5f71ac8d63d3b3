// A model's settings under GGUF's names, less the architecture's prefix, whatever container they came from. A
// family reads them, and the GGUF writer writes them out. The readers throw std::invalid_argument.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace bramble {

class ModelKeys {
 public:
  enum class Type { count, number, flag, text };

  struct Value {
    Type type = Type::count;
    std::vector<double> numbers;  // one, or one for each layer
    std::string text;
  };

  // GGUF keeps these few floats as tensors.
  static constexpr const char* rope_divisors = "rope_freqs.weight";
  static constexpr const char* short_rope_divisors = "rope_factors_short.weight";
  static constexpr const char* long_rope_divisors = "rope_factors_long.weight";
  // GGUF has only the first of these. The others hold what the files of sentence-transformers say.
  static constexpr const char* pooling_type = "pooling_type";
  static constexpr const char* pooling_max_tokens = "pooling.max_tokens";
  static constexpr const char* pooling_lowers_case = "pooling.lowers_case";
  static constexpr const char* pooling_normalize = "pooling.normalize";
  static constexpr const char* pooling_sigmoid = "pooling.sigmoid";

  void set_count(const std::string& key, uint64_t value);
  void set_number(const std::string& key, double value);
  void set_flag(const std::string& key, bool value);
  void set_text(const std::string& key, const std::string& value);
  void set_list(const std::string& key, Type type, std::vector<double> numbers);

  bool has(const std::string& key) const { return values.contains(key); }
  // Without a fallback, the key must be there.
  uint64_t count(const std::string& key, std::optional<uint64_t> fallback = {}) const;
  float number(const std::string& key, std::optional<float> fallback = {}) const;
  bool flag(const std::string& key, bool fallback) const { return count(key, fallback ? 1 : 0) != 0; }
  std::string text(const std::string& key, const std::string& fallback) const;
  // For a key that has one value for all layers, or one for each.
  uint64_t count_in_layer(const std::string& key, size_t layer) const;
  bool is_list(const std::string& key) const { return has(key) && numbers(key).size() > 1; }
  // Marks a key as read that llama.cpp needs, and that changes nothing here.
  void pass_on(const std::string& key) const { read_.insert(key); }
  // Empty if it is absent.
  std::vector<float> table(const std::string& name) const;

  // Leaves only the values that have been read, so that no writer passes on what nothing has checked.
  void drop_unread();

  std::string architecture;  // as GGUF names it
  std::map<std::string, Value> values;
  std::map<std::string, std::vector<float>> tables;

 private:
  const std::vector<double>& numbers(const std::string& key) const;

  mutable std::set<std::string> read_;
};

// Some writers give a key once for each layer, always the same.
double single_number(std::string_view key, const std::vector<double>& numbers);
uint64_t single_count(std::string_view key, const std::vector<double>& numbers);

}  // namespace bramble
