#include "server/http/router.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "server/http/quote.h"

namespace bramble {
namespace {

const Route* find_route(const Site& site, std::string_view path) {
  const auto found = std::ranges::find_if(site.routes, [&](const Route& each) {
    return each.path != "/" && each.path.ends_with('/') ? path.starts_with(each.path) : path == each.path;
  });
  return found == site.routes.end() ? nullptr : &*found;
}

HttpError unknown_route(const Site& site, const std::string& path) {
  std::string message = fmt::format("there is no route {}", quote_briefly(path));
  if (find_route(site, std::string(site.base_path) + path) != nullptr) {
    message += fmt::format("; the base URL must end in {}", site.base_path);
  }
  return {404, message, "unknown_route"};
}

void require_method(Call& call, const Route& found) {
  const bool is_get = found.method == "GET";
  if (call.method() == found.method || (is_get && call.method() == "HEAD")) return;
  call.set_header("Allow", is_get ? "GET, HEAD" : std::string(found.method));
  throw HttpError(405, fmt::format("{} takes {}, not {}", found.path, found.method, call.method()),
                  "method_not_allowed");
}

}  // namespace

void route(Call& call, const Site& site, const AccessRules& access) try {
  const Route* found = find_route(site, call.path());
  if (found != nullptr) call.set_route(found->path);

  const HeaderLookup header = [&](const std::string& name) { return call.header(name); };
  for (const auto& [name, value] : cors_headers(access, header)) call.set_header(name, value);
  refuse_foreign_pages(access, header);
  // A preflight carries no key. It passes for any path, so that the page can read the 404 that follows.
  if (call.method() == "OPTIONS" && !header("Access-Control-Request-Method").empty()) {
    call.log_only_when_debugging();
    call.answer_no_content();
    return;
  }
  if (found == nullptr || found->entry == Entry::needs_key) require_api_key(access, header);
  if (found == nullptr) throw unknown_route(site, call.path());
  require_method(call, *found);
  found->answer(call);
} catch (const std::exception& error) {
  site.answer_error(call, error);
}

}  // namespace bramble
