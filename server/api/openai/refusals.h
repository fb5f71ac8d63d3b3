#pragma once

#include <initializer_list>
#include <string_view>

#include "server/api/field.h"

namespace bramble::openai {

// A field that would change the answer. Ignoring it would pass off a wrong answer as a right one.
struct Refusal {
  std::string_view field;
  std::string_view harmless = "[]";  // a JSON array of the values that change nothing
};

// Throws ApiError for a field of any server's API that Bramble does not offer, unless the route ignores it,
// or for one of the route's `own`.
void refuse_unsupported(const Field& body, std::initializer_list<Refusal> own, std::string_view ignored = "");

}  // namespace bramble::openai
