// Reads the keywords of a JSON Schema, and refuses them by name and place.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/grammar/json_schema.h"

namespace bramble {

// Schemas that all apply to one value. They point into the document.
using Schemas = std::vector<const nlohmann::ordered_json*>;

// A set of these bits. A number is an integer or a fraction.
using JsonTypes = unsigned;
namespace json_type {
constexpr JsonTypes null = 1, boolean = 2, integer = 4, fraction = 8, string = 16, array = 32, object = 64;
constexpr JsonTypes number = integer | fraction, any = 127;
}  // namespace json_type

JsonTypes type_of(const nlohmann::ordered_json& value);
// The same for equal scalars, such as 1 and 1.0.
std::string identity_of(const nlohmann::ordered_json& value);
// The types that the schemas have keywords for, such as `string` for "minLength".
JsonTypes types_described(const Schemas& schemas);

// Stands among a value's schemas for one that a guide cannot follow, and that may list further properties.
const nlohmann::ordered_json& unknown_schema();

// A guide is read in each of the last three ways in turn, until one gives a grammar.
enum class SchemaReading {
  strict,
  exact,      // without what cannot be enforced
  forgiving,  // and a schema that contradicts itself takes any value
  outline,    // and only types, properties and items count
};

class SchemaDocument {
 public:
  using Json = nlohmann::ordered_json;
  enum class Form { schema, list, object, string, number, count, boolean };
  struct Counts {
    size_t least = 0;
    size_t most = GrammarBuilder::unbounded;
  };

  SchemaDocument(const Json& root, SchemaReading reading, Effort& effort);

  SchemaReading reading() const { return reading_; }
  bool is_strict() const { return reading_ == SchemaReading::strict; }
  SchemaUse use() const { return is_strict() ? SchemaUse::strict : SchemaUse::guide; }
  // Throws GrammarError if strict. Otherwise the caller goes on without the keyword.
  void refuse(const Json& schema, std::string_view keyword, std::string_view why) const;
  void refuse_if_present(const Schemas& schemas, std::initializer_list<const char*> keywords) const;
  // As a JSON pointer after "#". It searches the document, so it is for errors.
  std::string place_of(const Json& part) const;

  // Null if the keyword is absent, or is no part of an outline.
  const Json* find(const Json& schema, const char* keyword) const;
  // Refuses a value of another form.
  const Json* find(const Json& schema, const char* keyword, Form form) const;
  // What "$ref" points to, or null.
  const Json* referent(const Json& schema);
  // The tightest of a pair of keywords such as "minItems" and "maxItems".
  Counts counts(const Schemas& schemas, const char* least_keyword, const char* most_keyword) const;
  JsonTypes types(const Schemas& schemas) const;
  // The values that "enum" and "const" leave, if there is either.
  std::optional<std::vector<const Json*>> listed_values(const Schemas& schemas) const;

 private:
  void measure(const Json& part, size_t depth);

  const Json& root_;
  SchemaReading reading_;
  Effort& effort_;
  std::map<std::string, const Json*> referents_;
};

}  // namespace bramble
