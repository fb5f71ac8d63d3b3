#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/api/json_text.h"

namespace bramble {

// A place in a request that knows its own name, such as messages[2].role. Null counts as absent. Nothing is
// converted silently: each reader throws an ApiError that names the place. The JSON must outlive the field.
class Field {
 public:
  explicit Field(const Json& body);

  explicit operator bool() const { return value_ != nullptr; }
  const std::string& name() const { return name_; }

  // A member of an object; absent if this field is.
  Field operator[](std::string_view key) const;
  // That member if it is there, else this field: one API nests what another has flat.
  Field inner(std::string_view key) const { return (*this)[key] ? (*this)[key] : *this; }

  // These need the field to be present.
  const Json& json() const;
  const Json& object() const;
  std::vector<Field> items(size_t most = SIZE_MAX) const;
  const std::string& string() const;
  bool boolean() const;
  float number() const;
  int64_t integer(int64_t low, int64_t high = std::numeric_limits<int64_t>::max()) const;

  // The index of this string among `words`.
  size_t one_of(std::initializer_list<std::string_view> words) const;

  bool boolean_or(bool fallback) const { return *this ? boolean() : fallback; }
  std::optional<bool> optional_boolean() const { return *this ? std::optional(boolean()) : std::nullopt; }
  std::string string_or(const std::string& fallback) const { return *this ? string() : fallback; }
  std::vector<Field> items_or_none(size_t most = SIZE_MAX) const {
    return *this ? items(most) : std::vector<Field>();
  }
  float number_or(float fallback) const { return *this ? number() : fallback; }

  // Throws "NAME must be EXPECTED".
  [[noreturn]] void must_be(std::string_view expected) const;

 private:
  Field(const Json* value, std::string name);

  const Json* value_;
  std::string name_;
};

}  // namespace bramble
