#include "engine/text/grammar/schema_objects.h"

#include <algorithm>
#include <utility>

#include "engine/text/grammar/json_syntax.h"
#include "engine/text/grammar/regex.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;
using Form = SchemaDocument::Form;

// Of one object. Each can split every kind of name in two.
constexpr size_t max_name_patterns = 8;

bool is_false(const Json* schema) {
  return *schema == false;
}

}  // namespace

ObjectShape::ObjectShape(const SchemaDocument& document, const Schemas& schemas, bool is_arguments,
                         Effort& effort)
    : document_(document), schemas_(schemas), effort_(effort) {
  document.refuse_if_present(schemas, {"patternProperties", "dependencies", "dependentRequired",
                                       "dependentSchemas", "unevaluatedProperties"});
  for (const Json* schema : schemas) {
    read_listed(*schema);
    read_patterns(*schema);
  }
  for (const Json* schema : schemas) read_required(*schema);
  for (size_t index = 0; index < listed_.size(); ++index) {
    Matches matches;
    for (const Pattern& pattern : patterns_) {
      effort.spend(listed_[index].name.size());
      if (pattern.names.accepts(listed_[index].name)) matches.push_back(&pattern);
    }
    listed_[index].schemas = schemas_for(listings_[index], matches);
  }
  add_others(leaves_room(is_arguments));
}

size_t ObjectShape::index_of(std::string_view name) {
  effort_.spend(16);
  const auto [entry, is_new] = indices_.try_emplace(name, listed_.size());
  if (is_new) {
    listed_.push_back({.name = name});
    listings_.emplace_back();
  }
  return entry->second;
}

void ObjectShape::read_listed(const Json& schema) {
  const Json* properties = document_.find(schema, "properties", Form::object);
  if (properties == nullptr) return;
  for (const auto& [name, value] : properties->get_ref<const Json::object_t&>()) {
    const size_t index = index_of(name);
    listings_[index][&schema] = &value;
  }
}

void ObjectShape::read_required(const Json& schema) {
  const Json* required = document_.find(schema, "required", Form::list);
  if (required == nullptr) return;
  effort_.spend(required->size());
  for (const Json& name : *required) {
    if (name.is_string()) {
      const size_t index = index_of(name.get_ref<const std::string&>());
      listed_[index].is_required = true;
    } else {
      document_.refuse(schema, "required", "must be an array of strings");
    }
  }
}

void ObjectShape::read_patterns(const Json& schema) {
  const Json* patterns = document_.find(schema, "patternProperties", Form::object);
  if (patterns == nullptr) return;
  if (document_.reading() == SchemaReading::outline ||
      patterns_.size() + patterns->size() > max_name_patterns) {
    with_ignored_patterns_.insert(&schema);
    return;
  }
  for (const auto& [source, value] : patterns->get_ref<const Json::object_t&>()) {
    try {
      patterns_.push_back({&schema, regex_automaton(source, effort_), &value});
    } catch (const Unenforceable&) {
      with_ignored_patterns_.insert(&schema);
    }
  }
}

// For names that are neither listed nor matched. JSON Schema allows those unless it says otherwise, but few
// authors mean that, and a small model would make some up.
bool ObjectShape::leaves_room(bool is_arguments) const {
  bool says_so = !with_ignored_patterns_.empty();
  bool has_list = false;
  bool gives_names = !patterns_.empty();
  for (const Json* schema : schemas_) {
    says_so = says_so || schema == &unknown_schema();
    for (const char* keyword : {"additionalProperties", "unevaluatedProperties"}) {
      const Json* others = document_.find(*schema, keyword, Form::schema);
      says_so = says_so || (others != nullptr && !is_false(others));
    }
    const Json* properties = document_.find(*schema, "properties", Form::object);
    has_list = has_list || properties != nullptr;
    gives_names = gives_names || (properties != nullptr && !properties->empty());
  }
  if (document_.is_strict()) return listed_.empty() && (says_so || !has_list);
  // An empty list is how a function says that it takes no arguments. Elsewhere, generators write it for any
  // object.
  return says_so || !(gives_names || (has_list && is_arguments));
}

void ObjectShape::add_others(bool is_open) {
  std::vector<std::pair<std::optional<Automaton>, Matches>> kinds(1);
  for (const Pattern& pattern : patterns_) {
    const Automaton unmatched = complement(pattern.names);
    for (auto& [names, matches] : std::exchange(kinds, {})) {
      for (const Automaton* side : {&unmatched, &pattern.names}) {
        Automaton both = names ? intersect(*names, *side, effort_) : *side;
        if (both.distances()[0] == Automaton::unreachable) continue;
        kinds.emplace_back(std::move(both), matches);
        if (side != &unmatched) kinds.back().second.push_back(&pattern);
      }
    }
  }
  for (auto& [names, matches] : kinds) {
    if (matches.empty() && !is_open) continue;
    Schemas schemas = schemas_for({}, matches);
    if (std::ranges::none_of(schemas, is_false)) others_.push_back({std::move(names), std::move(schemas)});
  }
}

Schemas ObjectShape::schemas_for(const Listings& listings, const Matches& matches) const {
  Schemas found;
  for (const Json* schema : schemas_) {
    const size_t before = found.size();
    if (const auto listed = listings.find(schema); listed != listings.end()) found.push_back(listed->second);
    for (const Pattern* pattern : matches) {
      if (pattern->owner == schema) found.push_back(pattern->schema);
    }
    if (found.size() > before || with_ignored_patterns_.contains(schema)) continue;
    if (const Json* others = document_.find(*schema, "additionalProperties", Form::schema)) {
      found.push_back(others);
    }
  }
  const bool knows_all =
      with_ignored_patterns_.empty() && std::ranges::count(schemas_, &unknown_schema()) == 0;
  if (!found.empty() || !knows_all) return found;
  for (const Json* schema : schemas_) {
    if (const Json* others = document_.find(*schema, "unevaluatedProperties", Form::schema)) {
      found.push_back(others);
    }
  }
  return found;
}

NameShape::NameShape(const SchemaDocument& document, SchemaCases& cases, const Schemas& objects,
                     GrammarBuilder& builder)
    : document_(document), builder_(builder) {
  Schemas names;
  for (const Json* schema : objects) {
    if (const Json* found = document.find(*schema, "propertyNames", Form::schema)) names.push_back(found);
  }
  cases_ = cases.of(names);
  for (const Schemas& one_case : cases_) add_strings(one_case);
  // No name is a number, but that is how pydantic describes keys that it reads as numbers.
  if (document.is_strict() || !listed_.empty() || !strings_.empty()) return;
  for (const Schemas& one_case : cases_) add_numbers(one_case);
}

void NameShape::add_strings(const Schemas& schemas) {
  if ((document_.types(schemas) & json_type::string) == 0) return;
  StringShape& shape = strings_.emplace_back(document_, schemas, builder_);
  const auto values = document_.listed_values(schemas);
  if (!values) return;
  for (const Json* value : *values) {
    if (value->is_string() && shape.contains(value->get_ref<const std::string&>())) {
      listed_.insert(value->get<std::string>());
    }
  }
  strings_.pop_back();
}

void NameShape::add_numbers(const Schemas& schemas) {
  const JsonTypes types = document_.types(schemas);
  if (const auto values = document_.listed_values(schemas)) {
    for (const Json* value : *values) {
      if (value->is_number()) listed_.insert(identity_of(*value));
    }
  } else if ((types & json_type::number) != 0) {
    numbers_.push_back(number_automaton(read_number_range(document_, schemas),
                                        (types & json_type::fraction) == 0, builder_.effort()));
  }
}

bool NameShape::contains(std::string_view name) {
  builder_.effort().spend(strings_.size() + numbers_.size());
  return listed_.contains(name) ||
         std::ranges::any_of(strings_, [&](StringShape& shape) { return shape.contains(name); }) ||
         std::ranges::any_of(numbers_, [&](const Automaton& numbers) { return numbers.accepts(name); });
}

GrammarBuilder::Rule NameShape::rule(const JsonSyntax& syntax, const Automaton* among) {
  std::vector<GrammarBuilder::Rule> options;
  for (const std::string& name : listed_) {
    builder_.effort().spend(1 + name.size() / 4);
    if (among == nullptr || among->accepts(name)) options.push_back(syntax.constant(name));
  }
  for (StringShape& shape : strings_) {
    options.push_back(among == nullptr ? shape.rule(syntax) : shape.rule(syntax, *among));
  }
  for (const Automaton& numbers : numbers_) {
    options.push_back(
        syntax.string(among == nullptr ? numbers : intersect(numbers, *among, builder_.effort()),
                      GrammarBuilder::unbounded));
  }
  return builder_.choice(options);
}

}  // namespace bramble
