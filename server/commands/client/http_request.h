// One request to a running server, through libcurl.
#pragma once

#include <chrono>
#include <functional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>

#include "server/openai/api_error.h"

namespace bramble {

// The server was not there, or the exchange broke off or was stopped.
class ConnectionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct HttpRequest {
  std::string url;
  std::string api_key;                  // empty: none is sent
  std::string body;                     // JSON to post; empty for a GET
  std::chrono::milliseconds timeout{};  // for the whole exchange; 0 for none
  bool may_use_proxy = true;            // the environment's; loopback never does
  // Takes the body of a 200 as it arrives, in place of the result.
  std::function<void(std::string_view)> on_bytes;
};

// Returns the body of a 200, and follows no redirects. Throws ApiError for any other status, ConnectionError,
// and whatever on_bytes throws.
std::string fetch(const HttpRequest& request, const std::stop_token& stop = {});

// From OpenAI's error object, or the looser forms of other servers.
ApiError read_api_error(int status, std::string_view body);

}  // namespace bramble
