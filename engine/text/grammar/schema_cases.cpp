#include "engine/text/grammar/schema_cases.h"

#include <fmt/format.h>

#include <algorithm>

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;
using Cases = SchemaCases::Cases;
using Form = SchemaDocument::Form;

constexpr size_t max_cases = 2000;
constexpr size_t max_combining_depth = 100;

Cases anything() {
  return {Schemas{}};
}

Cases something_unknown() {
  return {Schemas{&unknown_schema()}};
}

std::string too_many_cases() {
  return fmt::format("a value has more than {} alternatives", max_cases);
}

// Finds whether any scalar is listed by two branches.
class ValueOwners {
 public:
  bool claim(const std::vector<const Json*>& values, size_t branch) {
    return std::all_of(values.begin(), values.end(), [&](const Json* value) {
      return !value->is_structured() &&
             owners_.try_emplace(identity_of(*value), branch).first->second == branch;
    });
  }

 private:
  std::map<std::string, size_t> owners_;
};

}  // namespace

Cases SchemaCases::of(const Schemas& schemas) {
  Cases cases = anything();
  for (const Json* schema : schemas) cases = both(cases, of_one(*schema));
  return cases;
}

Cases SchemaCases::of_one(const Json& schema) {
  if (schema.is_boolean()) return schema.get<bool>() ? anything() : Cases{};
  if (!schema.is_object()) {
    if (!document_.is_strict()) return anything();
    throw GrammarError(
        fmt::format("the schema at {} must be an object, true or false", document_.place_of(schema)));
  }
  if (std::find(open_.begin(), open_.end(), &schema) != open_.end()) {
    document_.refuse(*open_.back(), "$ref", "leads back to itself endlessly");
    return anything();
  }
  if (open_.size() == max_combining_depth) {
    return too_large(fmt::format("$ref, allOf, anyOf and oneOf go more than {} deep", max_combining_depth));
  }
  open_.push_back(&schema);
  Cases cases = combine(schema);
  open_.pop_back();
  return cases;
}

Cases SchemaCases::combine(const Json& schema) {
  if (const Json* negated = document_.find(schema, "not")) {
    if (*negated == Json::object() || *negated == true) return {};  // how zod writes "never"
    document_.refuse(schema, "not", "is not supported");
  }
  document_.refuse_if_present({&schema}, {"if", "$dynamicRef", "$recursiveRef"});
  const bool asserts = schema.contains("type") || schema.contains("enum") || schema.contains("const") ||
                       types_described({&schema}) != 0;
  Cases cases = asserts ? Cases{Schemas{&schema}} : anything();
  if (const Json* referent = document_.referent(schema)) cases = both(cases, of_one(*referent));
  if (const Json* parts = document_.find(schema, "allOf", Form::list)) {
    for (const Json& part : *parts) cases = both(cases, of_one(part));
  }
  if (const Json* branches = document_.find(schema, "anyOf", Form::list)) {
    cases = either(schema, cases, *branches, false);
  }
  if (const Json* branches = document_.find(schema, "oneOf", Form::list)) {
    cases = either(schema, cases, *branches, true);
  }
  if (document_.is_strict()) return cases;
  if (hides_properties(schema)) cases = both(cases, something_unknown());
  // OpenAPI 3.0 has no type for null, and many tools are made from it.
  static const Json null_schema = {{"type", "null"}};
  if (const Json* nullable = document_.find(schema, "nullable"); nullable != nullptr && *nullable == true) {
    cases.push_back({&null_schema});
  }
  return cases;
}

// Whether a keyword that a guide ignores may list properties.
bool SchemaCases::hides_properties(const Json& schema) {
  if (schema.contains("$ref") && document_.referent(schema) == nullptr) return true;
  if (schema.contains("$dynamicRef") || schema.contains("$recursiveRef")) return true;
  for (const char* keyword : {"allOf", "anyOf", "oneOf"}) {
    if (document_.reading() == SchemaReading::outline && schema.contains(keyword)) return true;
  }
  const auto may_list = [&](const Json& part) {
    effort_.spend(1);
    return part.is_object() && part.size() > (part.contains("required") ? 1 : 0);
  };
  for (const char* keyword : {"then", "else"}) {
    if (const Json* part = document_.find(schema, keyword); part != nullptr && may_list(*part)) return true;
  }
  for (const char* keyword : {"dependentSchemas", "dependencies"}) {
    const Json* parts = document_.find(schema, keyword, Form::object);
    if (parts != nullptr && std::any_of(parts->begin(), parts->end(), may_list)) return true;
  }
  return false;
}

// What a guide has in place of a part that is past the limits.
Cases SchemaCases::too_large(const std::string& why) const {
  if (document_.is_strict()) throw GrammarError("the schema is too large: " + why);
  return something_unknown();
}

Cases SchemaCases::both(const Cases& left, const Cases& right) {
  if (right.size() > 1 && left.size() * right.size() > max_cases) {
    return both(left, too_large(too_many_cases()));
  }
  Cases cases;
  for (const Schemas& one : left) {
    for (const Schemas& other : right) {
      effort_.spend(4 + (one.size() + 1) * (other.size() + 1));
      Schemas& joined = cases.emplace_back(one);
      std::copy_if(other.begin(), other.end(), std::back_inserter(joined), [&](const Json* schema) {
        return std::find(one.begin(), one.end(), schema) == one.end();
      });
    }
  }
  return cases;
}

Cases SchemaCases::either(const Json& schema, const Cases& own, const Json& branches, bool only_one) {
  std::vector<Cases> by_branch;
  size_t count = 0;
  for (const Json& branch : branches) {
    by_branch.push_back(both(own, of_one(branch)));
    count += by_branch.back().size();
    if (count > max_cases) return both(own, too_large(too_many_cases()));
  }
  if (only_one && !keep_apart(by_branch)) {
    document_.refuse(schema, "oneOf",
                     "is supported only if its branches differ in type, in listed values, or in the listed "
                     "values of one property; anyOf has no such limit");
  }
  Cases cases;
  for (const Cases& branch : by_branch) cases.insert(cases.end(), branch.begin(), branch.end());
  return cases;
}

// Whether no value fits two branches.
bool SchemaCases::keep_apart(std::vector<Cases>& branches) {
  ValueOwners owners;
  JsonTypes all_open = 0;  // types of which an earlier branch takes values that it does not list
  JsonTypes all_listed = 0;
  JsonTypes contested = 0;
  for (size_t branch = 0; branch < branches.size(); ++branch) {
    JsonTypes open = 0;
    JsonTypes listed = 0;
    for (const Schemas& schemas : branches[branch]) {
      const auto values = document_.listed_values(schemas);
      if (!values) {
        open |= document_.types(schemas);
        continue;
      }
      if (!owners.claim(*values, branch)) return false;
      for (const Json* value : *values) listed |= type_of(*value);
    }
    contested |= (open & (all_open | all_listed)) | (listed & all_open);
    all_open |= open;
    all_listed |= listed;
  }
  return contested == 0 || (contested == json_type::object && keep_objects_apart(branches));
}

// Listed values are scalars here, or keep_apart would have given up.
bool SchemaCases::takes_objects(const Schemas& schemas) const {
  return (document_.types(schemas) & json_type::object) != 0 && !document_.listed_values(schemas);
}

// Looks for a property whose value tells the branches apart, and requires it so that it is always written.
bool SchemaCases::keep_objects_apart(std::vector<Cases>& branches) {
  std::vector<Schemas*> objects;
  for (Cases& cases : branches) {
    for (Schemas& schemas : cases) {
      if (takes_objects(schemas)) objects.push_back(&schemas);
    }
  }
  for (const Json* schema : Schemas(*objects.front())) {
    const Json* properties = document_.find(*schema, "properties", Form::object);
    if (properties == nullptr) continue;
    for (const auto& entry : properties->items()) {
      if (!is_tag(entry.key(), branches)) continue;
      Json& requirement = tag_requirements_[entry.key()];
      if (requirement.is_null()) requirement["required"].push_back(entry.key());
      for (Schemas* schemas : objects) schemas->push_back(&requirement);
      return true;
    }
  }
  return false;
}

bool SchemaCases::is_tag(const std::string& name, const std::vector<Cases>& branches) {
  ValueOwners owners;
  for (size_t branch = 0; branch < branches.size(); ++branch) {
    for (const Schemas& schemas : branches[branch]) {
      if (!takes_objects(schemas)) continue;
      const auto values = document_.listed_values(property_schemas(schemas, name));
      if (!values || !owners.claim(*values, branch)) return false;
    }
  }
  return true;
}

// Follows "$ref" alone, since the property may hold the very union that is being multiplied out.
Schemas SchemaCases::property_schemas(const Schemas& schemas, const std::string& name) {
  Schemas found;
  for (const Json* schema : schemas) {
    const Json* properties = document_.find(*schema, "properties", Form::object);
    if (properties == nullptr) continue;
    effort_.spend(properties->size());
    const Json* property = properties->contains(name) ? &properties->at(name) : nullptr;
    for (; property != nullptr && found.size() < max_combining_depth;
         property = document_.referent(*property)) {
      found.push_back(property);
    }
  }
  return found;
}

}  // namespace bramble
