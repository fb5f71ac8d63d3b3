// One HTTP request at a time, through libcurl.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

namespace bramble {

struct HttpResponse {
  int status = 0;                              // 0 if nothing answered
  std::map<std::string, std::string> headers;  // of the last reply, by lower-case name
  std::string body;                            // unless on_bytes took it
  std::string failure;                         // why the exchange broke off; empty if it did not
  std::string url;                             // that gave the last reply
  std::string redirect_url;                    // in full, if the reply is a redirect that was not followed

  // Empty if there is none.
  std::string header(const std::string& name) const;
};

struct HttpRequest {
  std::string url;
  std::string token;  // a bearer's; it never goes to a host that the request is redirected to
  std::string json;   // to post; empty for a GET
  bool is_head = false;
  bool follows_redirects = false;
  uint64_t first_byte = 0;
  std::chrono::milliseconds timeout{};  // for the whole exchange; 0 for none
  std::chrono::seconds stall_time{};    // without a byte; 0 for none
  bool may_use_proxy = true;            // the environment's; loopback never does
  // Takes the body of a 2xx reply as it arrives. An exception ends the request and is passed on.
  std::function<void(int status, std::string_view bytes)> on_bytes;
};

// Keeps its connection between requests.
class HttpClient {
 public:
  HttpClient();

  HttpResponse send(const HttpRequest& request, const std::stop_token& stop);

 private:
  std::shared_ptr<void> multi_;
};

}  // namespace bramble
