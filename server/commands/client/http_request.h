// One request to a running server, with its failures as exceptions.
#pragma once

#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>

#include "engine/io/http_client.h"
#include "server/api/api_error.h"

namespace bramble {

// The server was not there, or the exchange broke off or was stopped.
class ConnectionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Returns the body of a 200. Throws ApiError for any other status, ConnectionError, and what on_bytes throws.
std::string fetch(const HttpRequest& request, const std::stop_token& stop = {});

// From OpenAI's error object, or the looser forms of other servers.
ApiError read_api_error(int status, std::string_view body);

}  // namespace bramble
