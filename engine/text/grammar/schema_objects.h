// What schemas ask of an object's properties and of their names.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/text/grammar/schema_cases.h"
#include "engine/text/grammar/schema_scalars.h"

namespace bramble {

class ObjectShape {
 public:
  using Json = nlohmann::ordered_json;
  struct Property {
    std::string_view name;
    Schemas schemas;
    bool is_required = false;
  };
  // Properties that are not listed, and that match the same patterns.
  struct Others {
    std::optional<Automaton> names;  // if there are patterns; it may accept listed names too
    Schemas schemas;
  };

  // `is_arguments` if it is the object of a tool's arguments.
  ObjectShape(const SchemaDocument& document, const Schemas& schemas, bool is_arguments, Effort& effort);

  // In the order of the schemas.
  const std::vector<Property>& listed() const { return listed_; }
  const std::vector<Others>& others() const { return others_; }

 private:
  struct Pattern {
    const Json* owner;
    Automaton names;
    const Json* schema;
  };
  using Matches = std::vector<const Pattern*>;
  using Listings = std::map<const Json*, const Json*>;  // a property's schemas, by the schema that lists it

  size_t index_of(std::string_view name);
  void read_listed(const Json& schema);
  void read_required(const Json& schema);
  void read_patterns(const Json& schema);
  bool leaves_room(bool is_arguments) const;
  void add_others(bool is_open);
  Schemas schemas_for(const Listings& listings, const Matches& matches) const;

  const SchemaDocument& document_;
  const Schemas& schemas_;
  Effort& effort_;
  std::vector<Property> listed_;
  std::vector<Listings> listings_;  // for each of those
  std::map<std::string_view, size_t> indices_;
  std::vector<Pattern> patterns_;
  std::set<const Json*> with_ignored_patterns_;
  std::vector<Others> others_;
};

// What "propertyNames" allows.
class NameShape {
 public:
  NameShape(const SchemaDocument& document, SchemaCases& cases, const Schemas& objects,
            GrammarBuilder& builder);

  bool contains(std::string_view name);
  // If `among` is given, only the names that it accepts. Throws Unenforceable.
  GrammarBuilder::Rule rule(const JsonSyntax& syntax, const Automaton* among);

 private:
  void add_strings(const Schemas& schemas);
  void add_numbers(const Schemas& schemas);

  const SchemaDocument& document_;
  GrammarBuilder& builder_;
  SchemaCases::Cases cases_;
  std::set<std::string, std::less<>> listed_;
  std::deque<StringShape> strings_;
  std::vector<Automaton> numbers_;
};

}  // namespace bramble
