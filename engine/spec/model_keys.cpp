#include "engine/spec/model_keys.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "engine/io/parsing.h"

namespace bramble {

double single_number(std::string_view key, const std::vector<double>& numbers) {
  if (numbers.empty()) refuse("the key {} is missing", key);
  if (std::ranges::adjacent_find(numbers, std::not_equal_to()) != numbers.end()) {
    refuse("expected one value for {}, found {} that differ", key, numbers.size());
  }
  return numbers.front();
}

uint64_t single_count(std::string_view key, const std::vector<double>& numbers) {
  const double value = single_number(key, numbers);
  if (!(value >= 0 && value < 0x1p53) || value != std::floor(value)) {
    refuse("expected a whole number for {}, found {}", key, value);
  }
  return static_cast<uint64_t>(value);
}

void ModelKeys::set_count(const std::string& key, uint64_t value) {
  values[key] = {Type::count, {static_cast<double>(value)}};
}

void ModelKeys::set_number(const std::string& key, double value) {
  values[key] = {Type::number, {value}};
}

void ModelKeys::set_flag(const std::string& key, bool value) {
  values[key] = {Type::flag, {value ? 1.0 : 0.0}};
}

void ModelKeys::set_text(const std::string& key, const std::string& value) {
  values[key] = {Type::text, {}, value};
}

void ModelKeys::set_list(const std::string& key, Type type, std::vector<double> numbers) {
  values[key] = {type, std::move(numbers)};
}

const std::vector<double>& ModelKeys::numbers(const std::string& key) const {
  if (!has(key)) refuse("the key {}.{} is missing", architecture, key);
  read_.insert(key);
  const Value& value = values.at(key);
  if (value.type == Type::text) refuse("expected a number for {}.{}, found text", architecture, key);
  return value.numbers;
}

uint64_t ModelKeys::count(const std::string& key, std::optional<uint64_t> fallback) const {
  return fallback && !has(key) ? *fallback : single_count(architecture + "." + key, numbers(key));
}

uint64_t ModelKeys::count_in_layer(const std::string& key, size_t layer) const {
  if (!is_list(key)) return count(key);
  const std::vector<double>& list = numbers(key);
  if (const uint64_t layers = count("block_count"); list.size() != layers) {
    refuse("expected one value for {}.{}, or one for each of the {} layers; found {}", architecture, key,
           layers, list.size());
  }
  return single_count(architecture + "." + key, {list.at(layer)});
}

float ModelKeys::number(const std::string& key, std::optional<float> fallback) const {
  if (fallback && !has(key)) return *fallback;
  return static_cast<float>(single_number(architecture + "." + key, numbers(key)));
}

std::string ModelKeys::text(const std::string& key, const std::string& fallback) const {
  if (!has(key)) return fallback;
  read_.insert(key);
  const Value& value = values.at(key);
  if (value.type != Type::text) refuse("expected text for {}.{}, found a number", architecture, key);
  return value.text;
}

void ModelKeys::drop_unread() {
  std::erase_if(values, [&](const auto& entry) { return !read_.contains(entry.first); });
}

std::vector<float> ModelKeys::table(const std::string& name) const {
  return tables.contains(name) ? tables.at(name) : std::vector<float>();
}

}  // namespace bramble
