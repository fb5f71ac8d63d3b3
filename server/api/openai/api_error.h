// Every way a request can fail, as OpenAI's error object.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

#include "engine/generate/event.h"

namespace bramble {

class ApiError : public std::runtime_error {
 public:
  // An empty `param` or `code` is null on the wire.
  ApiError(int status, const std::string& message, std::string param = "", std::string code = "")
      : std::runtime_error(message), status_(status), param_(std::move(param)), code_(std::move(code)) {}

  int status() const { return status_; }
  const std::string& param() const { return param_; }
  const std::string& code() const { return code_; }
  // Whether the same request may succeed later.
  bool is_transient() const { return status_ == 429 || status_ == 503; }

  std::string to_json() const;

 private:
  int status_;
  std::string param_;
  std::string code_;
};

// 400 for a field, or a value of it, that would change the answer in a way that Bramble does not offer.
ApiError unsupported(const std::string& param, const std::string& what);
ApiError unavailable(const std::string& reason);

// `prompt_field` is the one that the prompt was made from.
ApiError to_api_error(const std::exception& error, const std::string& prompt_field = "messages");
ApiError to_api_error(const Failure& failure);

}  // namespace bramble
