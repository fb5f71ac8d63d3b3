#include "server/api/field.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "server/api/api_error.h"

namespace bramble {
namespace {

constexpr int64_t max_integer = std::numeric_limits<int64_t>::max();

// Some clients print every number with a fraction, so 5.0 counts.
std::optional<int64_t> whole_number(const Json& value) {
  if (value.is_number_unsigned() && value.get<uint64_t>() > uint64_t{max_integer}) return std::nullopt;
  if (value.is_number_integer()) return value.get<int64_t>();
  if (!value.is_number_float()) return std::nullopt;
  const auto real = value.get<double>();
  if (real != std::trunc(real) || std::abs(real) > 0x1p53) return std::nullopt;
  return static_cast<int64_t>(real);
}

}  // namespace

Field::Field(const Json& body) : value_(&body) {
  if (!body.is_object()) throw ApiError(400, "the body must be a JSON object", "", "invalid_json");
}

Field::Field(const Json* value, std::string name)
    : value_(value == nullptr || value->is_null() ? nullptr : value), name_(std::move(name)) {}

Field Field::operator[](std::string_view key) const {
  std::string name = name_.empty() ? std::string(key) : fmt::format("{}.{}", name_, key);
  if (!*this) return {nullptr, std::move(name)};
  const auto found = object().find(std::string(key));
  return {found == value_->end() ? nullptr : &*found, std::move(name)};
}

const Json& Field::json() const {
  if (!*this) throw ApiError(400, fmt::format("{} is required", name_), name_, "missing_required_parameter");
  return *value_;
}

const Json& Field::object() const {
  if (!json().is_object()) must_be("an object");
  return *value_;
}

std::vector<Field> Field::items(size_t most) const {
  if (!json().is_array()) must_be("an array");
  if (value_->size() > most) {
    must_be(fmt::format("an array of at most {} items, not {}", most, value_->size()));
  }
  std::vector<Field> items;
  items.reserve(value_->size());
  for (const Json& item : *value_) items.push_back({&item, fmt::format("{}[{}]", name_, items.size())});
  return items;
}

const std::string& Field::string() const {
  if (!json().is_string()) must_be("a string");
  return value_->get_ref<const std::string&>();
}

bool Field::boolean() const {
  if (!json().is_boolean()) must_be("true or false");
  return value_->get<bool>();
}

float Field::number() const {
  if (!json().is_number()) must_be("a number");
  constexpr double largest = std::numeric_limits<float>::max();
  return static_cast<float>(std::clamp(value_->get<double>(), -largest, largest));
}

int64_t Field::integer(int64_t low, int64_t high) const {
  const std::optional<int64_t> value = whole_number(json());
  if (value && *value >= low && *value <= high) return *value;
  if (high != max_integer) must_be(fmt::format("an integer from {} to {}", low, high));
  must_be(low == std::numeric_limits<int64_t>::min() ? "an integer"
                                                     : fmt::format("an integer of at least {}", low));
}

size_t Field::one_of(std::initializer_list<std::string_view> words) const {
  const auto* found = std::ranges::find(words, string());
  if (found == words.end()) must_be(fmt::format("one of {}", fmt::join(words, ", ")));
  return found - words.begin();
}

void Field::must_be(std::string_view expected) const {
  throw ApiError(400, fmt::format("{} must be {}", name_, expected), name_);
}

}  // namespace bramble
