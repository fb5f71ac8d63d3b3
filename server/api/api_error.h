// Every way a request can fail, before an API has put it into its own words.
#pragma once

#include <exception>
#include <optional>
#include <string>
#include <utility>

#include "engine/generate/event.h"
#include "server/http/http_error.h"

namespace bramble {

class ApiError : public HttpError {
 public:
  // `param` is the request's field that is at fault, or empty.
  ApiError(int status, const std::string& message, std::string param = "", std::string code = "")
      : HttpError(status, message, std::move(code)), param_(std::move(param)) {}

  const std::string& param() const { return param_; }
  // The cause, without any of the client's text.
  std::string for_log() const;

  struct Overflow {
    size_t prompt_tokens;
    size_t context;
  };
  std::optional<Overflow> overflow;  // if the prompt is too long, for APIs whose clients read those numbers

 private:
  std::string param_;
};

// 400 for a field, or a value of it, that would change the answer in a way that Bramble does not offer.
ApiError unsupported(const std::string& param, const std::string& what);
ApiError unavailable(const std::string& reason);
// Only for the log: nobody is there to read it.
ApiError client_left();

// `prompt_field` is the one that the prompt was made from.
ApiError to_api_error(const std::exception& error, const std::string& prompt_field = "messages");
ApiError to_api_error(const Failure& failure);

}  // namespace bramble
