#include "engine/text/grammar/json_schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "engine/text/grammar/json_syntax.h"
#include "engine/text/grammar/schema_cases.h"
#include "engine/text/grammar/schema_objects.h"
#include "engine/text/grammar/schema_scalars.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;
using Rule = GrammarBuilder::Rule;
using Form = SchemaDocument::Form;

// Goes with a tool's own schema.
const Json& arguments_schema() {
  static const Json schema = {{"type", "object"}};
  return schema;
}

// Each case gets one rule for each notation, declared when first met and defined from a queue. So recursive
// schemas end, and long chains of them take no stack.
class SchemaCompiler {
 public:
  SchemaCompiler(GrammarBuilder& builder, const Json& root, SchemaReading reading)
      : builder_(builder),
        root_(root),
        document_(root, reading, builder.effort()),
        cases_(document_, builder.effort()) {}

  // Impossible if no value fits a guide.
  Rule compile(const JsonSyntax& syntax, bool is_arguments) {
    Schemas all{&root_};
    if (is_arguments) all.push_back(&arguments_schema());
    const Rule root = rule_for(all, syntax);
    std::set<Rule> contradictory;
    for (; !undefined_.empty(); undefined_.pop_front()) {
      const auto& [schemas, own_syntax, declared] = undefined_.front();
      const Rule rule = case_rule(schemas, own_syntax);
      if (rule == GrammarBuilder::impossible()) {
        if (contradiction_ == nullptr) contradiction_ = schemas.front();
        contradictory.insert(declared);
      }
      builder_.define(declared, rule);
    }
    for (const auto& [options, own_syntax, declared] : forgiven_) {
      const bool has_no_value =
          std::ranges::all_of(options, [&](Rule rule) { return contradictory.contains(rule); });
      builder_.define(declared, has_no_value ? own_syntax.any_value() : builder_.choice(options));
    }
    if (builder_.is_possible(root)) return root;
    if (!document_.is_strict()) return GrammarBuilder::impossible();
    if (contradiction_ == nullptr && root != GrammarBuilder::impossible()) {
      throw GrammarError(fmt::format(
          "no value fits the schema: it recurses endlessly, or needs more than {} levels of nesting",
          Grammar::max_nesting));
    }
    throw GrammarError(fmt::format("no value fits the schema at {}",
                                   document_.place_of(contradiction_ == nullptr ? root_ : *contradiction_)));
  }

  MemberRules untyped_members(const JsonSyntax& syntax) {
    MemberRules rules{.matched = untyped_matched_};
    for (const auto& [name, options] : untyped_) rules.listed[name] = builder_.choice(options);
    rules.others = untyped_others_.empty() ? syntax.as_json().any_value() : builder_.choice(untyped_others_);
    return rules;
  }

 private:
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
    // Several schemas may rule each other out on purpose, as in a union's branch, and so does `false`.
    const bool is_forgiven =
        document_.reading() >= SchemaReading::forgiving && schemas.size() == 1 && !options.empty();
    // With one rule for a union, the recognizer enters it once however many places are waiting for it.
    const auto [entry, is_new] = unions_.try_emplace({options, is_forgiven});
    if (is_new) entry->second = is_forgiven ? builder_.declare() : builder_.choice(options);
    if (is_new && is_forgiven) forgiven_.emplace_back(options, syntax, entry->second);
    return entry->second;
  }

  Rule case_rule(const Schemas& schemas, const JsonSyntax& syntax) {
    if (const auto values = document_.listed_values(schemas)) return listed_rule(schemas, syntax, *values);
    JsonTypes types = document_.types(schemas);
    // With no "type", the other keywords show what is meant. For a guide, a mere limit does not.
    const JsonTypes telling = document_.is_strict() ? json_type::any : json_type::array | json_type::object;
    if (types == json_type::any && (types_described(schemas) & telling) != 0) {
      types = types_described(schemas);
    }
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

  Rule object_rule(const Schemas& schemas, const JsonSyntax& syntax) {
    const bool is_arguments = std::ranges::count(schemas, &arguments_schema()) > 0;
    const ObjectShape shape(document_, schemas, is_arguments, builder_.effort());
    NameShape names(document_, cases_, schemas, builder_);
    if (syntax.inside().notation().is_untyped()) note_untyped(shape, syntax.as_json());
    const SchemaDocument::Counts count = document_.counts(schemas, "minProperties", "maxProperties");
    if (shape.listed().empty() && shape.others().size() == 1 && !shape.others()[0].names) {
      refuse_counts(schemas, 1, 0);  // a name may be written twice, so no more than one is certain
      return syntax.map(names.rule(syntax.names(), nullptr),
                        rule_for(shape.others()[0].schemas, syntax.inside()), count.least, count.most);
    }
    std::vector<JsonSyntax::Member> members;
    for (const ObjectShape::Property& property : shape.listed()) {
      const bool may_appear = names.contains(property.name);
      members.push_back(
          {std::string(property.name),
           may_appear ? rule_for(property.schemas, syntax.inside()) : GrammarBuilder::impossible(),
           property.is_required});
    }
    refuse_counts(schemas, std::ranges::count_if(members, &JsonSyntax::Member::is_required), members.size());
    return syntax.object(members, unlisted_member(shape, names, syntax), count.least == 0, count.most);
  }

  // It may not have a listed name, or a model could write that twice, or with any value.
  Rule unlisted_member(const ObjectShape& shape, NameShape& names, const JsonSyntax& syntax) {
    if (shape.others().empty()) return GrammarBuilder::impossible();
    std::vector<std::string_view> listed;
    for (const ObjectShape::Property& property : shape.listed()) listed.push_back(property.name);
    const Automaton unlisted = none_of(listed, builder_.effort());
    std::vector<Rule> options;
    for (const ObjectShape::Others& others : shape.others()) {
      std::optional<Automaton> matched;
      if (others.names) matched = intersect(unlisted, *others.names, builder_.effort());
      options.push_back(syntax.member(names.rule(syntax.names(), matched ? &*matched : &unlisted),
                                      rule_for(others.schemas, syntax.inside())));
    }
    return builder_.choice(options);
  }

  void note_untyped(const ObjectShape& shape, const JsonSyntax& json) {
    for (const ObjectShape::Property& property : shape.listed()) {
      untyped_[std::string(property.name)].push_back(rule_for(property.schemas, json));
    }
    for (const ObjectShape::Others& others : shape.others()) {
      const Rule value = rule_for(others.schemas, json);
      if (others.names) {
        untyped_matched_.push_back({json.string(*others.names, GrammarBuilder::unbounded), value});
      } else {
        untyped_others_.push_back(value);
      }
    }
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
  std::map<std::pair<std::vector<Rule>, bool>, Rule> unions_;  // by options, and whether forgiven
  std::vector<std::tuple<std::vector<Rule>, JsonSyntax, Rule>> forgiven_;
  std::deque<std::tuple<Schemas, JsonSyntax, Rule>> undefined_;
  // See MemberRules. There are several if the root is a union.
  std::map<std::string, std::vector<Rule>> untyped_;
  std::vector<MemberRules::Matched> untyped_matched_;
  std::vector<Rule> untyped_others_;
  const Json* contradiction_ = nullptr;  // the first schema that no value fits
};

ArgumentRules compile_schema(GrammarBuilder& builder, const Json& schema, SchemaReading reading,
                             const JsonSyntax& syntax, bool is_arguments) {
  SchemaCompiler compiler(builder, schema, reading);
  ArgumentRules rules{compiler.compile(syntax, is_arguments)};
  if (syntax.inside().notation().is_untyped()) rules.members = compiler.untyped_members(syntax);
  return rules;
}

struct GuideAttempt {
  SchemaReading reading;
  GrammarBuilder::Allowance allowance;
};

// The first reading that gives a grammar; failing all, any value. The ceilings leave enough for that, and for
// the rest of the reply's grammar.
ArgumentRules compile_guide(GrammarBuilder& builder, const Json& schema, const Notation& notation,
                            bool is_arguments, std::initializer_list<GuideAttempt> attempts) {
  const JsonSyntax syntax(builder, SchemaUse::guide, notation);
  ArgumentRules rules;
  for (const GuideAttempt& attempt : attempts) {
    const auto make = [&] {
      rules = compile_schema(builder, schema, attempt.reading, syntax, is_arguments);
      return rules.whole != GrammarBuilder::impossible();
    };
    if (builder.attempt(attempt.allowance, make)) return rules;
  }
  const bool is_object = is_arguments || (schema.contains("type") && schema["type"] == "object");
  return {is_object ? syntax.any_object() : syntax.any_value(), {.others = syntax.as_json().any_value()}};
}

}  // namespace

Rule json_object_rule(GrammarBuilder& builder) {
  return JsonSyntax(builder, SchemaUse::guide).any_object();
}

Rule json_schema_rule(GrammarBuilder& builder, const Json& schema, SchemaUse use) {
  if (use == SchemaUse::strict) {
    return compile_schema(builder, schema, SchemaReading::strict, JsonSyntax(builder, use), false).whole;
  }
  // A reply is valid if any can be.
  return compile_guide(builder, schema, json_notation(), false,
                       {{SchemaReading::exact, {0.9, 1}},
                        {SchemaReading::forgiving, {0.9, 1}},
                        {SchemaReading::outline, {0.98, 1}}})
      .whole;
}

ArgumentRules argument_rules(GrammarBuilder& builder, const Json& schema, SchemaUse use,
                             const Notation& notation) {
  if (use == SchemaUse::strict) {
    return compile_schema(builder, schema, SchemaReading::strict, JsonSyntax(builder, use, notation), true);
  }
  // A slip in an optional parameter's schema must not lose the argument, nor one costly tool starve the next.
  return compile_guide(builder, schema, notation, true,
                       {{SchemaReading::forgiving, {0.7, 0.5}}, {SchemaReading::outline, {0.8, 0.5}}});
}

}  // namespace bramble
