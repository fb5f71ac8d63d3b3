// One HTTP request at a time, through libcurl.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

namespace bramble::hub {

struct Response {
  long status = 0;
  std::map<std::string, std::string> headers;  // of the last reply, by lower-case name
  std::string failure;                         // why the exchange broke off; empty if it did not

  // Empty if there is none.
  std::string header(const std::string& name) const;
};

// Gets the body of a 2xx reply, piece by piece. An exception ends the request and is passed on.
using BodySink = std::function<void(const Response& response, std::string_view bytes)>;

class HttpClient {
 public:
  // The token, if any, goes to the host that a request names, never to one that it is redirected to.
  HttpClient(std::string token, std::stop_token stop);

  // Follows no redirects.
  Response head(const std::string& url);
  Response get(const std::string& url, uint64_t first_byte, const BodySink& sink);

 private:
  void prepare(const std::string& url);
  Response perform(const BodySink& sink);

  std::shared_ptr<void> curl_;  // keeps the connection between requests
  std::string token_;
  std::stop_token stop_;
};

}  // namespace bramble::hub
