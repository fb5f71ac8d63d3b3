#include "server/http/access.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string_view>

#include "engine/io/letter_case.h"
#include "net/address.h"
#include "server/http/http_error.h"
#include "server/http/quote.h"

namespace bramble {
namespace {

// Nobody can register a name under these, so no stranger can point one at this server.
constexpr auto private_domains = std::to_array<std::string_view>(
    {".localhost", ".local", ".localdomain", ".internal", ".lan", ".home", ".home.arpa"});

// Comparing digests hides the key's length too.
bool equal_in_constant_time(std::string_view given, std::string_view key) {
  const auto digest = [](std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    if (SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data()) == nullptr) {
      throw std::runtime_error("cannot check the API key: SHA-256 failed");
    }
    return bytes;
  };
  return CRYPTO_memcmp(digest(given).data(), digest(key).data(), SHA256_DIGEST_LENGTH) == 0;
}

// From HOST or HOST:PORT. The port is 0 if absent, and the host empty if the text is neither.
net::Address parse_authority(const std::string& text) {
  try {
    net::Address address = net::parse_address(lower_case(text), 0);
    if (address.host.ends_with('.')) address.host.pop_back();
    return address;
  } catch (const std::invalid_argument&) {
    return {};
  }
}

// What the browser asked for, if a proxy says so. Each further proxy appends its own.
std::string forwarded_host(const HeaderLookup& header) {
  const std::string hosts = header("X-Forwarded-Host");
  return hosts.substr(0, hosts.find(','));
}

bool matches_host(std::string_view pattern, std::string_view host) {
  return pattern.starts_with('*') ? host.ends_with(pattern.substr(1)) : host == pattern;
}

bool is_trusted_host(const AccessRules& rules, const std::string& host) {
  if (std::ranges::any_of(rules.allowed_hosts, [&](const auto& each) { return matches_host(each, host); })) {
    return true;
  }
  if (host.empty()) return false;
  return net::is_numeric(host) || host.find('.') == std::string::npos ||
         std::ranges::any_of(private_domains, [&](std::string_view each) { return host.ends_with(each); });
}

bool allows_any_origin(const AccessRules& rules) {
  return std::ranges::count(rules.cors_origins, "*") > 0;
}

bool is_listed_origin(const AccessRules& rules, const std::string& origin) {
  return !origin.empty() &&
         (allows_any_origin(rules) || std::ranges::count(rules.cors_origins, lower_case(origin)) > 0);
}

// A browser's POST always has an Origin. Its GET over plain HTTP has only the User-Agent to show for it.
bool is_from_browser(const HeaderLookup& header) {
  const std::string agent = header("User-Agent");
  return !header("Origin").empty() || !header("Sec-Fetch-Site").empty() ||
         (agent.starts_with("Mozilla/") && agent.find("PowerShell") == std::string::npos);
}

// In DNS rebinding, a foreign site points its own name at this server, and so shares its origin.
void refuse_rebinding(const AccessRules& rules, const HeaderLookup& header) {
  // Such a page has no key, and cannot pass a certificate check. It cannot forge Sec-Fetch-Site, which
  // browsers do not send to a name over plain HTTP.
  const bool is_https = header("X-Forwarded-Proto") == "https" && !header("Sec-Fetch-Site").empty();
  if (!rules.api_key.empty() || is_https || !is_from_browser(header)) return;
  for (const std::string& authority : {header("Host"), forwarded_host(header)}) {
    if (authority.empty() || is_trusted_host(rules, parse_authority(authority).host)) continue;
    throw HttpError(403,
                    fmt::format("a browser may not reach this server as {}; if that name is yours, add it to "
                                "--allowed-hosts",
                                quote_briefly(authority)),
                    "host_not_allowed");
  }
}

bool is_own_origin(const AccessRules& rules, const HeaderLookup& header, const std::string& origin) {
  if (!origin.starts_with("http://") && !origin.starts_with("https://")) return false;
  const net::Address page = parse_authority(origin.substr(origin.find("//") + 2));
  if (page.host.empty()) return false;
  // For a proxy that passes no name on. A wildcard would let in pages that are not this server's.
  if (std::ranges::count(rules.allowed_hosts, page.host) > 0) return true;
  // nginx's $host lacks the port.
  const bool is_proxied = !header("X-Forwarded-For").empty() || !header("X-Real-IP").empty();
  return std::ranges::any_of(std::array{header("Host"), forwarded_host(header)}, [&](const auto& authority) {
    const net::Address server = parse_authority(authority);
    return server.host == page.host && (server.port == page.port || (server.port == 0 && is_proxied));
  });
}

bool is_cross_origin(const AccessRules& rules, const HeaderLookup& header) {
  const std::string site = header("Sec-Fetch-Site");
  if (site == "same-origin" || site == "none") return false;
  const std::string origin = header("Origin");
  // With no Origin, it is a link, a desktop app, or a foreign page's <img> or <script>.
  if (origin.empty()) return !site.empty() && header("Sec-Fetch-Mode") == "no-cors";
  return !site.empty() || !is_own_origin(rules, header, origin);
}

}  // namespace

void require_api_key(const AccessRules& rules, const HeaderLookup& header) {
  if (rules.api_key.empty()) return;
  constexpr std::string_view scheme = "bearer ";
  std::string bearer = header("Authorization");
  const bool has_bearer = lower_case(bearer.substr(0, scheme.size())) == scheme;
  bearer.erase(0, has_bearer ? bearer.find_first_not_of(' ', scheme.size()) : bearer.size());
  // Anthropic's clients send this one, or both.
  const std::string own_header = header("x-api-key");
  if (!has_bearer && own_header.empty()) {
    throw HttpError(
        401, "this server needs an API key; send it as 'Authorization: Bearer KEY' or 'x-api-key: KEY'",
        "invalid_api_key");
  }
  if (!equal_in_constant_time(bearer, rules.api_key) && !equal_in_constant_time(own_header, rules.api_key)) {
    throw HttpError(401, "the API key is wrong", "invalid_api_key");
  }
}

void refuse_foreign_pages(const AccessRules& rules, const HeaderLookup& header) {
  const std::string origin = header("Origin");
  if (allows_any_origin(rules) || is_listed_origin(rules, origin)) return;
  refuse_rebinding(rules, header);
  if (!is_cross_origin(rules, header)) return;
  throw HttpError(
      403,
      fmt::format("a page from {} may not use this server; add its origin to --cors-origins, or, if "
                  "it is this server's own page behind a proxy, its name to --allowed-hosts",
                  origin.empty() ? "another site" : quote_briefly(origin)),
      "origin_not_allowed");
}

HeaderList cors_headers(const AccessRules& rules, const HeaderLookup& header) {
  if (rules.cors_origins.empty()) return {};
  HeaderList headers{{"Vary", "Origin"}};
  const std::string origin = header("Origin");
  if (!is_listed_origin(rules, origin)) return headers;
  headers.emplace_back("Access-Control-Allow-Origin", allows_any_origin(rules) ? "*" : origin);
  if (header("Access-Control-Request-Method").empty()) {
    headers.emplace_back("Access-Control-Expose-Headers", "Retry-After, WWW-Authenticate, x-should-retry");
    return headers;
  }
  headers.emplace_back("Access-Control-Allow-Methods", "GET, HEAD, POST");
  headers.emplace_back("Access-Control-Max-Age", "600");
  // A wildcard would not cover Authorization.
  if (const std::string names = header("Access-Control-Request-Headers"); !names.empty()) {
    headers.emplace_back("Access-Control-Allow-Headers", names);
  }
  if (header("Access-Control-Request-Private-Network") == "true") {
    headers.emplace_back("Access-Control-Allow-Private-Network", "true");
  }
  return headers;
}

}  // namespace bramble
