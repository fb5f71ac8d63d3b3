#include "server/http/access.h"

#include <doctest/doctest.h>

#include <map>

#include "server/http/http_error.h"

namespace bramble {
namespace {

using Headers = std::map<std::string, std::string>;

// The error's code, or "" if the request passes.
std::string verdict(Headers headers, const AccessRules& rules = {}) {
  try {
    refuse_foreign_pages(rules, [&](const std::string& name) { return headers[name]; });
  } catch (const HttpError& error) {
    return error.code();
  }
  return "";
}

// A page's POST to its own server over plain HTTP.
Headers own_post(const std::string& host) {
  return {{"Host", host}, {"Origin", "http://" + host}};
}

Headers with(Headers base, Headers changes) {
  changes.merge(base);
  return changes;
}

TEST_CASE("the server's own page works at every private name") {
  for (const char* host : {"localhost:8080", "127.0.0.1:8080", "[::1]:8080", "192.168.1.7",
                           "bramble_root:8080", "raspberrypi.local:8080", "RaspberryPi.Local.:8080",
                           "host.docker.internal:8080", "pi.lan", "pi.home.arpa", "app.localhost:1"}) {
    CAPTURE(host);
    CHECK(verdict(own_post(host)).empty());
  }
}

TEST_CASE("a browser may not use a public name, unless it is listed or a key guards the server") {
  for (const char* host : {"evil.example:8080", "127.0.0.1.evil.example", "localhost.evil.example",
                           "pi.local.evil.example", "evil.notlocal", "a!b.example"}) {
    CAPTURE(host);
    CHECK(verdict(own_post(host)) == "host_not_allowed");
    CHECK(verdict({{"Host", host}, {"User-Agent", "Mozilla/5.0"}}) == "host_not_allowed");
  }
  const Headers post = own_post("llm.example.com");
  CHECK(verdict(post, {.allowed_hosts = {"llm.example.com"}}).empty());
  CHECK(verdict(post, {.allowed_hosts = {"*.example.com"}}).empty());
  CHECK(verdict(post, {.allowed_hosts = {"*"}}).empty());
  CHECK(verdict(post, {.api_key = "key"}).empty());
  CHECK(verdict(own_post("notexample.com"), {.allowed_hosts = {"*.example.com"}}) == "host_not_allowed");
  // A page can set these itself.
  CHECK(verdict(with(post, {{"X-Forwarded-Host", "localhost"}, {"X-Forwarded-Proto", "https"}})) ==
        "host_not_allowed");
}

TEST_CASE("programs pass at any name") {
  const Headers request{{"Host", "llm.example.com"}};
  CHECK(verdict({}).empty());
  CHECK(verdict(with(request, {{"User-Agent", "curl/8.0"}})).empty());
  CHECK(verdict(with(request, {{"User-Agent", "node"}, {"Sec-Fetch-Mode", "cors"}})).empty());
  CHECK(verdict(with(request, {{"User-Agent", "Mozilla/5.0 (Windows NT) WindowsPowerShell/5.1"}})).empty());
}

TEST_CASE("another origin is refused, with or without Sec-Fetch-Site") {
  for (const char* origin : {"http://evil.example", "null", "http://localhost:3000", "http://localhost",
                             "http://localhost:8080.evil.example", "ftp://localhost:8080"}) {
    CAPTURE(origin);
    const Headers post{{"Host", "localhost:8080"}, {"Origin", origin}};
    CHECK(verdict(post) == "origin_not_allowed");
    CHECK(verdict(post, {.api_key = "key", .allowed_hosts = {"*"}}) == "origin_not_allowed");
    CHECK(verdict(with(post, {{"Sec-Fetch-Site", "same-site"}})) == "origin_not_allowed");
    CHECK(verdict(post, {.cors_origins = {"*"}}).empty());
  }
  CHECK(verdict({{"Host", "pi"}, {"Origin", "http://pi:3000"}}) == "origin_not_allowed");
}

TEST_CASE("another site may link to the server, but not embed it") {
  const Headers get{{"Host", "localhost:8080"}, {"Sec-Fetch-Site", "cross-site"}};
  CHECK(verdict(with(get, {{"Sec-Fetch-Mode", "navigate"}})).empty());
  CHECK(verdict(with(get, {{"Sec-Fetch-Mode", "no-cors"}})) == "origin_not_allowed");
  CHECK(verdict(with(get, {{"Sec-Fetch-Mode", "navigate"}, {"Origin", "null"}})) == "origin_not_allowed");
}

TEST_CASE("the page works behind a proxy") {
  const Headers bare{{"Host", "127.0.0.1:8080"}, {"Origin", "http://pi.local:81"}};
  CHECK(verdict(bare) == "origin_not_allowed");
  CHECK(verdict(bare, {.allowed_hosts = {"pi.local"}}).empty());
  CHECK(verdict(with(bare, {{"X-Forwarded-Host", "pi.local:81, inner"}})).empty());
  CHECK(verdict(with(bare, {{"Host", "pi.local"}, {"X-Forwarded-For", "10.0.0.9"}})).empty());
  CHECK(verdict(with(bare, {{"X-Forwarded-Host", "evil.example"}, {"Origin", "http://evil.example"}})) ==
        "host_not_allowed");

  const Headers https{
      {"Host", "127.0.0.1:8080"}, {"Origin", "https://llm.example.com"}, {"Sec-Fetch-Site", "same-origin"}};
  CHECK(verdict(https).empty());
  CHECK(verdict(with(https, {{"Host", "llm.example.com"}, {"X-Forwarded-Proto", "https"}})).empty());
}

}  // namespace
}  // namespace bramble
