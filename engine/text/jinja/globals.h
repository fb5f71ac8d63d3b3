// The functions that every template can call.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/text/jinja/value.h"

namespace bramble::jinja {

using Variables = std::map<std::string, Value, std::less<>>;

// Serves one rendering. It owns that rendering's namespaces, because one may come to contain itself.
class Globals {
 public:
  Variables functions();

 private:
  std::vector<std::unique_ptr<Object>> namespaces_;
};

}  // namespace bramble::jinja
