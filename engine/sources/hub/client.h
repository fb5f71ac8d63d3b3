// Requests to the Hugging Face hub, or to HF_ENDPOINT: the token, retries, and what a refusal means.
// Everything here throws ModelError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "engine/io/http_client.h"
#include "engine/io/model_error.h"

namespace bramble::hub {

// The hub did not answer or would not show the model, or the cache cannot take it.
class Unavailable : public ModelError {
 public:
  using ModelError::ModelError;
};

// HF_HOME, or its default.
std::filesystem::path hugging_face_home();

// The number that follows `prefix`, wherever that is in a header's value.
std::optional<uint64_t> number_after(std::string_view text, std::string_view prefix = "");

class Client {
 public:
  // `repository` is the OWNER/NAME that messages speak of.
  Client(std::string repository, std::stop_token stop);

  const std::string& endpoint() const { return endpoint_; }
  bool is_on_hub(const std::string& url) const;

  // One attempt. A token that the hub refuses is dropped, if the request succeeds without it.
  HttpResponse send(HttpRequest request);
  // Returns the first reply that is not a passing fault, or the last.
  HttpResponse send_with_retries(const HttpRequest& request);
  // False, without waiting, if another attempt has no prospect.
  bool wait_to_retry(const HttpResponse& response, int failures) const;

  // The cause of a failed request and its remedy, as a message for the user.
  std::string explain(const HttpResponse& response, const std::string& url) const;

 private:
  void find_token();
  std::optional<std::string> explain_denial(const HttpResponse& response) const;

  std::string repository_;
  std::string endpoint_;
  std::string token_;
  std::string token_place_;  // a variable's name or a file's path
  std::stop_token stop_;
  HttpClient http_;
  bool has_answered_ = false;
};

}  // namespace bramble::hub
