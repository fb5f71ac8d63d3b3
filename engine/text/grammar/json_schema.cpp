#include "engine/text/grammar/json_schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>
#include <tuple>

#include "engine/text/grammar/json_syntax.h"
#include "engine/text/grammar/schema_cases.h"
#include "engine/text/grammar/schema_scalars.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;
using Rule = GrammarBuilder::Rule;
using Form = SchemaDocument::Form;

// The properties that schemas name, in order.
class PropertyList {
 public:
  struct Property {
    std::string_view name;
    std::map<const Json*, const Json*> schemas;  // by the schema that lists it
    bool is_required = false;
  };

  Property& operator[](std::string_view name) {
    const auto [entry, is_new] = indices_.try_emplace(name, properties_.size());
    if (is_new) properties_.push_back({.name = name});
    return properties_[entry->second];
  }
  const std::vector<Property>& all() const { return properties_; }

 private:
  std::vector<Property> properties_;
  std::map<std::string_view, size_t> indices_;
};

const Json& any_object_schema() {
  static const Json schema = {{"type", "object"}};
  return schema;
}

// Each case gets one rule for each notation, declared when first met and defined from a queue. So recursive
// schemas end, and long chains of them take no stack.
class SchemaCompiler {
 public:
  SchemaCompiler(GrammarBuilder& builder, const Json& root, SchemaUse use)
      : builder_(builder),
        root_(root),
        document_(root, use, builder.effort()),
        cases_(document_, builder.effort()) {}

  Rule compile(const JsonSyntax& syntax, bool objects_only) {
    Schemas all{&root_};
    if (objects_only) all.push_back(&any_object_schema());
    const Rule root = rule_for(all, syntax);
    for (; !undefined_.empty(); undefined_.pop_front()) {
      const auto& [schemas, own_syntax, declared] = undefined_.front();
      Rule rule = case_rule(schemas, own_syntax);
      if (rule == GrammarBuilder::impossible()) {
        if (contradiction_ == nullptr) contradiction_ = schemas.front();
        if (!document_.is_strict()) rule = loose_rule(schemas, own_syntax);
      }
      builder_.define(declared, rule);
    }
    if (builder_.is_possible(root)) return root;
    if (!document_.is_strict()) return loose_rule(all, syntax);
    if (contradiction_ == nullptr && root != GrammarBuilder::impossible()) {
      throw GrammarError(fmt::format(
          "no value fits the schema: it recurses endlessly, or needs more than {} levels of nesting",
          Grammar::max_nesting));
    }
    throw GrammarError(fmt::format("no value fits the schema at {}",
                                   document_.place_of(contradiction_ == nullptr ? root_ : *contradiction_)));
  }

  MemberRules untyped_members() {
    MemberRules rules;
    for (const auto& [name, options] : untyped_) rules.listed[name] = builder_.choice(options);
    rules.others =
        untyped_others_.empty() ? JsonSyntax(builder_).any_value() : builder_.choice(untyped_others_);
    return rules;
  }

 private:
  // For a guide that contradicts itself.
  Rule loose_rule(const Schemas& schemas, const JsonSyntax& syntax) {
    const bool is_object = document_.types(schemas) == json_type::object ||
                           std::ranges::count(schemas, &any_object_schema()) > 0;
    return is_object ? syntax.any_object() : syntax.any_value();
  }

  Rule rule_for(const Schemas& schemas, const JsonSyntax& syntax) {
    std::vector<Rule> options;
    for (Schemas& one_case : cases_.of(schemas)) {
      if (one_case.empty()) return syntax.any_value();
      const auto [entry, is_new] = case_rules_.try_emplace({one_case, &syntax.notation()});
      if (is_new) {
        entry->second = builder_.declare();
        undefined_.emplace_back(std::move(one_case), syntax, entry->second);
      }
      options.push_back(entry->second);
    }
    // With one rule for a union, the recognizer enters it once however many places are waiting for it.
    const auto [entry, is_new] = unions_.try_emplace(options);
    if (is_new) entry->second = builder_.choice(options);
    return entry->second;
  }

  Rule case_rule(const Schemas& schemas, const JsonSyntax& syntax) {
    if (const auto values = document_.listed_values(schemas)) return listed_rule(schemas, syntax, *values);
    JsonTypes types = document_.types(schemas);
    // With no "type", the other keywords show what is meant.
    if (types == json_type::any && types_described(schemas) != 0) types = types_described(schemas);
    std::vector<Rule> options;
    if ((types & json_type::null) != 0) options.push_back(syntax.constant(nullptr));
    if ((types & json_type::boolean) != 0) {
      options.insert(options.end(), {syntax.constant(true), syntax.constant(false)});
    }
    if ((types & json_type::number) != 0) {
      options.push_back(number_rule(schemas, syntax, (types & json_type::fraction) == 0));
    }
    if ((types & json_type::string) != 0) {
      options.push_back(StringShape(document_, schemas, builder_).rule(syntax));
    }
    if ((types & json_type::array) != 0) options.push_back(array_rule(schemas, syntax));
    if ((types & json_type::object) != 0) options.push_back(object_rule(schemas, syntax));
    return builder_.choice(options);
  }

  Rule listed_rule(const Schemas& schemas, const JsonSyntax& syntax, const std::vector<const Json*>& values) {
    const NumberRange range = read_number_range(document_, schemas);
    StringShape shape(document_, schemas, builder_);
    const JsonTypes described = types_described(schemas);
    std::vector<Rule> options;
    for (const Json* value : values) {
      if (value->is_number() && !range.contains(value->get<long double>())) continue;
      if (value->is_string() && !shape.contains(value->get_ref<const std::string&>())) continue;
      if (value->is_structured() && (type_of(*value) & described) != 0) refuse_beside_values(schemas, *value);
      options.push_back(syntax.constant(*value));
    }
    return builder_.choice(options);
  }

  void refuse_beside_values(const Schemas& schemas, const Json& value) const {
    if (!document_.is_strict()) return;
    for (const Json* schema : schemas) {
      for (const auto& entry : schema->items()) {
        const Json alone = {{entry.key(), nullptr}};
        if (types_described({&alone}) != type_of(value)) continue;
        document_.refuse(*schema, entry.key(),
                         "cannot be combined with an enum or const of objects or arrays");
      }
    }
  }

  Rule number_rule(const Schemas& schemas, const JsonSyntax& syntax, bool integers_only) {
    NumberRange range = read_number_range(document_, schemas);
    try {
      return syntax.number(range, integers_only);
    } catch (const Unenforceable&) {  // only remainders make so many states
      const auto divides = [](const Json* schema) { return schema->contains("multipleOf"); };
      document_.refuse(**std::find_if(schemas.begin(), schemas.end(), divides), "multipleOf",
                       "is too large to enforce over so wide a range");
      range.divisor.reset();
      return syntax.number(range, true);
    }
  }

  Rule array_rule(const Schemas& schemas, const JsonSyntax& syntax) {
    document_.refuse_if_present(schemas, {"contains", "unevaluatedItems"});
    const SchemaDocument::Counts count = document_.counts(schemas, "minItems", "maxItems");
    std::vector<Schemas> first;
    Schemas rest;
    for (const Json* schema : schemas) {
      const Json* unique = document_.find(*schema, "uniqueItems", Form::boolean);
      if (unique != nullptr && unique->get<bool>() && count.most > 1) {
        document_.refuse(*schema, "uniqueItems", "is not supported");
      }
      // Before the draft of 2020, "items" and "additionalItems" were what "prefixItems" and "items" are now.
      const Json* items = document_.find(*schema, "items");
      const bool is_old = items != nullptr && items->is_array() && !schema->contains("prefixItems");
      const Json* prefix = is_old ? items : document_.find(*schema, "prefixItems", Form::list);
      const Json* others = document_.find(*schema, is_old ? "additionalItems" : "items", Form::schema);
      const size_t prefix_size = prefix == nullptr ? 0 : prefix->size();
      first.resize(std::max(first.size(), prefix_size), rest);
      builder_.effort().spend(first.size() * schemas.size());
      for (size_t index = 0; index < first.size(); ++index) {
        if (const Json* item = index < prefix_size ? &(*prefix)[index] : others) first[index].push_back(item);
      }
      if (others != nullptr) rest.push_back(others);
    }
    std::vector<Rule> first_rules(first.size());
    std::transform(first.begin(), first.end(), first_rules.begin(),
                   [&](const Schemas& item) { return rule_for(item, syntax.inside()); });
    const Rule rest_rule = rule_for(rest, syntax.inside());
    const size_t most =
        rest_rule == GrammarBuilder::impossible() ? std::min(count.most, first.size()) : count.most;
    return syntax.array(std::move(first_rules), rest_rule, count.least, most);
  }

  // What a schema asks of the properties that it does not list, or null.
  const Json* unlisted_schema(const Json& schema) const {
    if (document_.find(schema, "patternProperties") != nullptr) return nullptr;  // a guide cannot tell which
    return document_.find(schema, "additionalProperties", Form::schema);
  }

  Rule object_rule(const Schemas& schemas, const JsonSyntax& syntax) {
    document_.refuse_if_present(schemas, {"patternProperties", "dependencies", "dependentRequired",
                                          "dependentSchemas", "unevaluatedProperties"});
    PropertyList properties;
    bool lists_properties = false;
    Schemas unlisted;
    for (const Json* schema : schemas) {
      if (const Json* others = unlisted_schema(*schema)) unlisted.push_back(others);
      const Json* listed = document_.find(*schema, "properties", Form::object);
      if (listed == nullptr) continue;
      lists_properties = true;
      builder_.effort().spend(16 * listed->size());
      for (const auto& [name, value] : listed->get_ref<const Json::object_t&>()) {
        properties[name].schemas[schema] = &value;
      }
    }
    for (const Json* schema : schemas) mark_required(*schema, properties);
    // An empty "properties" is how a function says that it takes no arguments.
    const bool is_map = properties.all().empty() && (!lists_properties || !unlisted.empty());
    return is_map ? map_rule(schemas, syntax, unlisted) : members_rule(schemas, syntax, properties);
  }

  void mark_required(const Json& schema, PropertyList& properties) {
    const Json* required = document_.find(schema, "required", Form::list);
    if (required == nullptr) return;
    builder_.effort().spend(16 * required->size());
    for (const Json& name : *required) {
      if (name.is_string()) {
        properties[name.get_ref<const std::string&>()].is_required = true;
      } else {
        document_.refuse(schema, "required", "must be an array of strings");
      }
    }
  }

  Rule map_rule(const Schemas& schemas, const JsonSyntax& syntax, const Schemas& values) {
    static const Json any_string = {{"type", "string"}};
    Schemas names{&any_string};
    for (const Json* schema : schemas) {
      if (const Json* name = document_.find(*schema, "propertyNames", Form::schema)) {
        names.insert(names.begin(), name);
      }
    }
    // A name may be written twice, so no more than one is certain.
    refuse_counts(schemas, 1, 0);
    const SchemaDocument::Counts count = document_.counts(schemas, "minProperties", "maxProperties");
    if (syntax.inside().notation().is_untyped()) {
      untyped_others_.push_back(rule_for(values, JsonSyntax(builder_)));
    }
    return syntax.map(name_rule(names, syntax.names()), rule_for(values, syntax.inside()), count.least,
                      count.most);
  }

  // Unlike rule_for, never loosened in a guide: a name that is not a string would not be JSON.
  Rule name_rule(const Schemas& schemas, const JsonSyntax& syntax) {
    std::vector<Rule> options;
    for (const Schemas& one_case : cases_.of(schemas)) options.push_back(case_rule(one_case, syntax));
    return builder_.choice(options);
  }

  Rule members_rule(const Schemas& schemas, const JsonSyntax& syntax, const PropertyList& properties) {
    std::vector<JsonSyntax::Member> members;
    size_t required = 0;
    for (const PropertyList::Property& property : properties.all()) {
      Schemas applying;
      for (const Json* schema : schemas) {
        const auto listed = property.schemas.find(schema);
        const Json* value = listed == property.schemas.end() ? unlisted_schema(*schema) : listed->second;
        if (value != nullptr) applying.push_back(value);
      }
      if (syntax.inside().notation().is_untyped()) {
        untyped_[std::string(property.name)].push_back(rule_for(applying, JsonSyntax(builder_)));
      }
      const bool may_appear = allows_name(schemas, property.name);
      members.push_back({std::string(property.name),
                         may_appear ? rule_for(applying, syntax.inside()) : GrammarBuilder::impossible(),
                         property.is_required});
      required += property.is_required ? 1 : 0;
    }
    refuse_counts(schemas, required, members.size());
    return syntax.object(members);
  }

  bool allows_name(const Schemas& schemas, std::string_view name) {
    Schemas names;
    for (const Json* schema : schemas) {
      if (const Json* found = document_.find(*schema, "propertyNames", Form::schema)) names.push_back(found);
    }
    if (names.empty()) return true;
    const SchemaCases::Cases cases = cases_.of(names);
    return std::any_of(cases.begin(), cases.end(), [&](const Schemas& one_case) {
      const auto values = document_.listed_values(one_case);
      const auto is_name = [&](const Json* value) {
        return value->is_string() && value->get<std::string>() == name;
      };
      return (document_.types(one_case) & json_type::string) != 0 &&
             (!values || std::any_of(values->begin(), values->end(), is_name)) &&
             StringShape(document_, one_case, builder_).contains(name);
    });
  }

  // Refuses counts of properties that could fail, when at least `certain` and at most `possible` are written.
  void refuse_counts(const Schemas& schemas, size_t certain, size_t possible) const {
    for (const Json* schema : schemas) {
      const SchemaDocument::Counts count = document_.counts({schema}, "minProperties", "maxProperties");
      if (count.least > certain) {
        document_.refuse(*schema, "minProperties", fmt::format("is not supported above {} here", certain));
      }
      if (count.most < possible) {
        document_.refuse(*schema, "maxProperties", fmt::format("is not supported below {} here", possible));
      }
    }
  }

  GrammarBuilder& builder_;
  const Json& root_;
  SchemaDocument document_;
  SchemaCases cases_;
  std::map<std::pair<Schemas, const Notation*>, Rule> case_rules_;
  std::map<std::vector<Rule>, Rule> unions_;
  std::deque<std::tuple<Schemas, JsonSyntax, Rule>> undefined_;
  // See MemberRules. There are several if the root is a union.
  std::map<std::string, std::vector<Rule>> untyped_;
  std::vector<Rule> untyped_others_;
  const Json* contradiction_ = nullptr;  // the first schema that no value fits
};

}  // namespace

Rule json_object_rule(GrammarBuilder& builder) {
  return JsonSyntax(builder).any_object();
}

Rule json_schema_rule(GrammarBuilder& builder, const Json& schema, SchemaUse use) {
  return SchemaCompiler(builder, schema, use).compile(JsonSyntax(builder), false);
}

ArgumentRules argument_rules(GrammarBuilder& builder, const Json& schema, SchemaUse use,
                             const Notation& notation) {
  SchemaCompiler compiler(builder, schema, use);
  ArgumentRules rules{compiler.compile(JsonSyntax(builder, notation), true)};
  if (notation.inside().is_untyped()) rules.members = compiler.untyped_members();
  return rules;
}

}  // namespace bramble
