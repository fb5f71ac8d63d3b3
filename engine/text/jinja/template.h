// Jinja as transformers sets it up for chat templates. docs/templates.md lists what is supported.
#pragma once

#include <functional>
#include <string_view>

#include "engine/text/jinja/globals.h"
#include "engine/text/jinja/syntax.h"

namespace bramble::jinja {

// Thread-safe. Everything here throws TemplateError.
class Template {
 public:
  explicit Template(std::string_view source);

  // The variables are made during the call, so that they count against the limits.
  MarkedText render(const std::function<Variables()>& make_variables, const Limits& limits = {}) const;

 private:
  Block body_;
};

}  // namespace bramble::jinja
