#include "engine/text/jinja/template.h"

#include "engine/text/jinja/evaluator.h"
#include "engine/text/jinja/parser.h"

namespace bramble::jinja {

Template::Template(std::string_view source) : body_(parse(source)) {}

MarkedText Template::render(const std::function<Variables()>& make_variables, const Limits& limits) const {
  const Budget budget(limits);
  try {
    return Evaluator(limits.depth).render(body_, make_variables());
  } catch (const Fault& fault) {
    throw TemplateError(fault.kind(), fault.what(), 1, 1);
  }
}

}  // namespace bramble::jinja
