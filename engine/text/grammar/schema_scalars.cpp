#include "engine/text/grammar/schema_scalars.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "engine/text/grammar/json_syntax.h"
#include "engine/text/grammar/regex.h"
#include "engine/text/grammar/string_formats.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;
using Form = SchemaDocument::Form;

std::vector<NumberRange::Bound> read_bounds(const SchemaDocument& document, const Json& schema,
                                            const char* keyword, const char* exclusive_keyword) {
  std::vector<NumberRange::Bound> bounds;
  // In draft 4 and OpenAPI 3.0, the exclusive keyword is a flag on the other.
  const Json* flag = document.find(schema, exclusive_keyword);
  const bool is_flag = flag != nullptr && flag->is_boolean();
  if (const Json* bound = document.find(schema, keyword, Form::number)) {
    bounds.push_back({bound->get<long double>(), is_flag && flag->get<bool>()});
  }
  if (const Json* bound = is_flag ? nullptr : document.find(schema, exclusive_keyword, Form::number)) {
    bounds.push_back({bound->get<long double>(), true});
  }
  return bounds;
}

}  // namespace

NumberRange read_number_range(const SchemaDocument& document, const Schemas& schemas) {
  NumberRange range;
  for (const Json* schema : schemas) {
    for (const auto bound : read_bounds(document, *schema, "minimum", "exclusiveMinimum")) {
      range.raise_minimum(bound);
    }
    for (const auto bound : read_bounds(document, *schema, "maximum", "exclusiveMaximum")) {
      range.lower_maximum(bound);
    }
    const Json* step = document.find(*schema, "multipleOf", Form::number);
    if (step == nullptr) continue;
    const bool is_small = type_of(*step) == json_type::integer && step->get<double>() >= 1 &&
                          step->get<double>() <= NumberRange::max_divisor;
    const uint32_t divisor = is_small ? std::lcm(range.divisor.value_or(1), step->get<uint32_t>()) : 0;
    if (is_small && divisor <= NumberRange::max_divisor) {
      range.divisor = divisor;
    } else {
      document.refuse(
          *schema, "multipleOf",
          fmt::format("is supported only for whole numbers from 1 to {}", NumberRange::max_divisor));
    }
  }
  return range;
}

StringShape::StringShape(const SchemaDocument& document, const Schemas& schemas, GrammarBuilder& builder)
    : document_(document),
      schemas_(schemas),
      builder_(builder),
      length_(document.counts(schemas, "minLength", "maxLength")) {
  for (const Json* schema : schemas) {
    if (const Json* pattern = document.find(*schema, "pattern", Form::string)) {
      patterns_.push_back({schema, "pattern", pattern->get<std::string>()});
      builder.effort().spend(patterns_.back().source.size());
    }
    const Json* name = document.find(*schema, "format", Form::string);
    if (name == nullptr) continue;
    try {
      if (const std::optional<StringFormat> format =
              find_string_format(name->get_ref<const std::string&>(), document.use())) {
        patterns_.push_back({schema, "format", format->pattern});
        length_.most = std::min(length_.most, format->most_characters);
      }
    } catch (const Unenforceable& error) {
      document.refuse(*schema, "format", error.what());
    }
  }
}

void StringShape::compile() {
  if (is_compiled_) return;
  is_compiled_ = true;
  Effort& effort = builder_.effort();
  for (const Pattern& pattern : patterns_) {
    try {
      const Automaton matching = regex_automaton(pattern.source, effort);
      automaton_ = intersect(automaton_ ? *automaton_ : at_least(length_.least, effort), matching, effort);
    } catch (const Unenforceable& error) {
      document_.refuse(*pattern.schema, pattern.keyword, error.what());
    }
  }
}

GrammarBuilder::Rule StringShape::rule(const JsonSyntax& syntax) {
  std::string name = fmt::format("string shape {} {} {}", syntax.id(), length_.least, length_.most);
  for (const Pattern& pattern : patterns_) {
    name += fmt::format(" {} {}", pattern.source.size(), pattern.source);
  }
  return builder_.shared(name, [&] {
    compile();
    try {
      return automaton_ ? syntax.string(*automaton_, length_.most)
                        : syntax.string(length_.least, length_.most);
    } catch (const Unenforceable& error) {  // other notations than JSON take more states
      const Pattern cause = patterns_.empty() ? Pattern{schemas_.front(), "minLength"} : patterns_.back();
      document_.refuse(*cause.schema, cause.keyword, error.what());
      return syntax.string(0, length_.most);
    }
  });
}

GrammarBuilder::Rule StringShape::rule(const JsonSyntax& syntax, const Automaton& among) {
  compile();
  if (!automaton_ && length_.least == 0) return syntax.string(among, length_.most);
  Effort& effort = builder_.effort();
  return syntax.string(intersect(among, automaton_ ? *automaton_ : at_least(length_.least, effort), effort),
                       length_.most);
}

bool StringShape::contains(std::string_view text) {
  builder_.effort().spend(text.size() / 4);
  compile();
  const size_t length = count_characters(text);
  return length >= length_.least && length <= length_.most && (!automaton_ || automaton_->accepts(text));
}

}  // namespace bramble
