// Multiplies out the keywords that combine schemas: $ref, allOf, anyOf and oneOf.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "engine/text/grammar/schema_document.h"

namespace bramble {

class SchemaCases {
 public:
  using Json = nlohmann::ordered_json;
  // A value is valid if it fits all the schemas of one case, their combining keywords aside. Those schemas
  // are objects, and each asserts something or is unknown_schema().
  using Cases = std::vector<Schemas>;

  SchemaCases(SchemaDocument& document, Effort& effort) : document_(document), effort_(effort) {}

  Cases of(const Schemas& schemas);

 private:
  Cases of_one(const Json& schema);
  Cases combine(const Json& schema);
  bool hides_properties(const Json& schema);
  Cases too_large(const std::string& why) const;
  Cases both(const Cases& left, const Cases& right);
  Cases either(const Json& schema, const Cases& own, const Json& branches, bool only_one);
  bool keep_apart(std::vector<Cases>& branches);
  bool takes_objects(const Schemas& schemas) const;
  bool keep_objects_apart(std::vector<Cases>& branches);
  bool is_tag(const std::string& name, const std::vector<Cases>& branches);
  Schemas property_schemas(const Schemas& schemas, const std::string& name);

  SchemaDocument& document_;
  Effort& effort_;
  std::vector<const Json*> open_;                 // the schemas being multiplied out, outermost first
  std::map<std::string, Json> tag_requirements_;  // {"required": [name]}, by name
};

}  // namespace bramble
