#include "engine/text/grammar/schema_document.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include "engine/io/json_line.h"
#include "engine/io/url.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;
using Form = SchemaDocument::Form;

constexpr size_t max_document_depth = 256;
constexpr size_t max_entries = 10'000;  // of one object or array: properties, definitions or enum values

// What a value of that form is called, if this one is not of it.
const char* unmet_form(const Json& value, Form form) {
  switch (form) {
    case Form::schema:
      return value.is_object() || value.is_boolean() ? nullptr : "a schema";
    case Form::list:
      return value.is_array() ? nullptr : "an array";
    case Form::object:
      return value.is_object() ? nullptr : "an object";
    case Form::string:
      return value.is_string() ? nullptr : "a string";
    case Form::number:
      return value.is_number() ? nullptr : "a number";
    case Form::count:
      return type_of(value) == json_type::integer && value.get<double>() >= 0 ? nullptr : "a whole number";
    case Form::boolean:
      return value.is_boolean() ? nullptr : "true or false";
  }
  return nullptr;
}

JsonTypes types_named(const Json& name) {
  static const std::map<std::string, JsonTypes> types = {
      {"null", json_type::null},     {"boolean", json_type::boolean}, {"integer", json_type::integer},
      {"number", json_type::number}, {"string", json_type::string},   {"array", json_type::array},
      {"object", json_type::object}};
  const auto found = name.is_string() ? types.find(name.get<std::string>()) : types.end();
  return found == types.end() ? 0 : found->second;
}

bool is_in_outline(std::string_view keyword) {
  static const std::set<std::string_view> keywords{"$ref",
                                                   "type",
                                                   "nullable",
                                                   "properties",
                                                   "required",
                                                   "additionalProperties",
                                                   "patternProperties",
                                                   "unevaluatedProperties",
                                                   "dependentSchemas",
                                                   "dependencies",
                                                   "then",
                                                   "else",
                                                   "items",
                                                   "prefixItems",
                                                   "additionalItems"};
  return keywords.contains(keyword);
}

bool find_path(const Json& from, const Json& part, Json::json_pointer& path) {
  if (&from == &part) return true;
  if (!from.is_structured()) return false;
  for (const auto& entry : from.items()) {
    path.push_back(entry.key());
    if (find_path(entry.value(), part, path)) return true;
    path.pop_back();
  }
  return false;
}

}  // namespace

JsonTypes type_of(const Json& value) {
  if (value.is_number()) {
    return std::trunc(value.get<double>()) == value.get<double>() ? json_type::integer : json_type::fraction;
  }
  if (value.is_structured()) return value.is_array() ? json_type::array : json_type::object;
  if (value.is_string()) return json_type::string;
  return value.is_boolean() ? json_type::boolean : json_type::null;
}

std::string identity_of(const Json& value) {
  if (value.is_number_float() && type_of(value) == json_type::integer) {
    return fmt::format("{:.0f}", value.get<double>() + 0.0);  // adding zero turns -0 into 0
  }
  return json_line(value);
}

JsonTypes types_described(const Schemas& schemas) {
  static const std::map<std::string_view, JsonTypes> types = [] {
    std::map<std::string_view, JsonTypes> table;
    const auto add = [&](JsonTypes type, std::initializer_list<const char*> keywords) {
      for (const char* keyword : keywords) table[keyword] = type;
    };
    add(json_type::number, {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"});
    add(json_type::string, {"minLength", "maxLength", "pattern", "format"});
    add(json_type::array,
        {"items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains", "unevaluatedItems"});
    add(json_type::object, {"properties", "required", "additionalProperties", "propertyNames",
                            "minProperties", "maxProperties", "patternProperties", "dependencies",
                            "dependentRequired", "dependentSchemas", "unevaluatedProperties"});
    return table;
  }();
  JsonTypes described = 0;
  for (const Json* schema : schemas) {
    for (const auto& entry : schema->items()) {
      if (const auto found = types.find(entry.key()); found != types.end()) described |= found->second;
    }
  }
  return described;
}

const Json& unknown_schema() {
  static const Json schema = Json::object();
  return schema;
}

SchemaDocument::SchemaDocument(const Json& root, SchemaReading reading, Effort& effort)
    : root_(root), reading_(reading), effort_(effort) {
  measure(root, 0);
}

void SchemaDocument::measure(const Json& part, size_t depth) {
  effort_.spend(1);
  if (!part.is_structured()) return;
  if (depth == max_document_depth) {
    throw GrammarError(fmt::format("the schema is more than {} levels deep", max_document_depth));
  }
  if (part.size() > max_entries && (is_strict() || part.is_object())) {
    throw GrammarError(
        fmt::format("the schema is too large: {} has more than {} entries", place_of(part), max_entries));
  }
  for (const Json& child : part) measure(child, depth + 1);
}

std::string SchemaDocument::place_of(const Json& part) const {
  Json::json_pointer path;
  find_path(root_, part, path);
  return "#" + path.to_string();
}

void SchemaDocument::refuse(const Json& schema, std::string_view keyword, std::string_view why) const {
  if (is_strict()) throw GrammarError(fmt::format("\"{}\" at {} {}", keyword, place_of(schema), why));
}

void SchemaDocument::refuse_if_present(const Schemas& schemas,
                                       std::initializer_list<const char*> keywords) const {
  for (const Json* schema : schemas) {
    for (const char* keyword : keywords) {
      if (find(*schema, keyword) != nullptr) refuse(*schema, keyword, "is not supported");
    }
  }
}

const Json* SchemaDocument::find(const Json& schema, const char* keyword) const {
  effort_.spend(1 + schema.size());
  const auto found = schema.find(keyword);
  if (found == schema.end() || (reading_ == SchemaReading::outline && !is_in_outline(keyword))) {
    return nullptr;
  }
  return &*found;
}

const Json* SchemaDocument::find(const Json& schema, const char* keyword, Form form) const {
  const Json* value = find(schema, keyword);
  const char* expected = value == nullptr ? nullptr : unmet_form(*value, form);
  if (expected == nullptr) return value;
  refuse(schema, keyword, fmt::format("must be {}", expected));
  return nullptr;
}

const Json* SchemaDocument::referent(const Json& schema) {
  const Json* reference = find(schema, "$ref", Form::string);
  if (reference == nullptr) return nullptr;
  const auto& text = reference->get_ref<const std::string&>();
  effort_.spend(text.size() / 8);
  const auto [entry, is_new] = referents_.try_emplace(text, nullptr);
  if (is_new && text.starts_with('#')) {
    effort_.spend(max_entries / 20);  // objects are searched from their start
    try {
      entry->second = &root_.at(Json::json_pointer(percent_decode(std::string_view(text).substr(1))));
    } catch (const Json::exception&) {
      entry->second = nullptr;
    }
  }
  if (entry->second == nullptr) {
    refuse(schema, "$ref", "must be # and a JSON pointer to a part of this schema");
  }
  return entry->second;
}

SchemaDocument::Counts SchemaDocument::counts(const Schemas& schemas, const char* least_keyword,
                                              const char* most_keyword) const {
  const auto count_of = [](const Json& value) {
    return static_cast<size_t>(std::min(value.get<double>(), 1e18));
  };
  Counts counts;
  for (const Json* schema : schemas) {
    if (const Json* least = find(*schema, least_keyword, Form::count)) {
      counts.least = std::max(counts.least, count_of(*least));
    }
    if (const Json* most = find(*schema, most_keyword, Form::count)) {
      counts.most = std::min(counts.most, count_of(*most));
    }
  }
  return counts;
}

JsonTypes SchemaDocument::types(const Schemas& schemas) const {
  JsonTypes common = json_type::any;
  for (const Json* schema : schemas) {
    const Json* type = find(*schema, "type");
    if (type == nullptr) continue;
    effort_.spend(4 * type->size());
    JsonTypes named = 0;
    bool are_known = !type->empty() && !type->is_object();
    for (const Json& name : *type) {  // a string iterates as itself
      named |= types_named(name);
      are_known = are_known && types_named(name) != 0;
    }
    if (!are_known) refuse(*schema, "type", "must name JSON types");
    if (are_known) common &= named;
  }
  return common;
}

std::optional<std::vector<const Json*>> SchemaDocument::listed_values(const Schemas& schemas) const {
  std::optional<std::vector<const Json*>> common;
  const auto identify = [&](const Json* value) {
    std::string identity = identity_of(*value);
    effort_.spend(16 + identity.size());
    return identity;
  };
  const auto narrow = [&](const std::vector<const Json*>& values) {
    std::set<std::string> identities;
    for (const Json* value : values) identities.insert(identify(value));
    if (!common) common = values;
    std::erase_if(*common, [&](const Json* value) { return identities.erase(identify(value)) == 0; });
  };
  for (const Json* schema : schemas) {
    if (const Json* constant = find(*schema, "const")) narrow({constant});
    if (const Json* list = find(*schema, "enum", Form::list);
        list != nullptr && list->size() <= max_entries) {
      std::vector<const Json*> values;
      for (const Json& value : *list) values.push_back(&value);
      narrow(values);
    }
  }
  if (common) {
    const JsonTypes allowed = types(schemas);
    std::erase_if(*common, [&](const Json* value) { return (type_of(*value) & allowed) == 0; });
  }
  return common;
}

}  // namespace bramble
