// Who may use the server: the API key, and which web pages a browser may act for.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace bramble {

struct AccessRules {
  std::string api_key;                     // empty: none is needed
  std::vector<std::string> cors_origins;   // in lower case, as browsers send them, or "*"
  std::vector<std::string> allowed_hosts;  // in lower case: names, "*.DOMAIN" or "*"
};

// Gives a request's header, or "" if it is absent.
using HeaderLookup = std::function<std::string(const std::string& name)>;
using HeaderList = std::vector<std::pair<std::string, std::string>>;

// Throws a 401 HttpError.
void require_api_key(const AccessRules& rules, const HeaderLookup& header);

// Throws a 403 HttpError if a browser sent the request for a page that is neither the server's nor listed.
void refuse_foreign_pages(const AccessRules& rules, const HeaderLookup& header);

// What any answer to the request needs, a preflight's included.
HeaderList cors_headers(const AccessRules& rules, const HeaderLookup& header);

}  // namespace bramble
