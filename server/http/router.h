// Finds the function that answers a request, once the access rules have let it in.
#pragma once

#include <exception>
#include <functional>
#include <string_view>
#include <vector>

#include "server/http/access.h"
#include "server/http/call.h"

namespace bramble {

enum class Entry { needs_key, open };

struct Route {
  std::string_view method;  // GET takes HEAD too; only a POST has its body read
  std::string_view path;    // one that ends in a slash also takes the paths below it, but for "/"
  std::function<void(Call&)> answer;
  Entry entry = Entry::needs_key;
};

// All that a server knows of what it serves. The functions are called from many threads at once.
struct Site {
  std::vector<Route> routes;
  std::string_view base_path;  // a 404 points it out to a client whose base URL lacks it
  // Answers with what a route threw, or with an HttpError of the server's own.
  std::function<void(Call&, const std::exception&)> answer_error;
  CallRecorder record;
};

// Answers any call, with an error if need be.
void route(Call& call, const Site& site, const AccessRules& access);

}  // namespace bramble
