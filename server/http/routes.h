// Which function answers which method and path.
#pragma once

#include <string>
#include <vector>

#include "server/http/call.h"
#include "server/http/service.h"

namespace bramble {

// The paths whose routes read a body.
std::vector<std::string> post_paths();

// Answers any call, with an error object if need be.
void route(Call& call, const Service& service);

}  // namespace bramble
