#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace bramble {

// Why a request is refused. Each API writes it out in its own way.
class HttpError : public std::runtime_error {
 public:
  // `code` names the cause in one word, for programs and the log. It may be empty.
  HttpError(int status, const std::string& message, std::string code = "")
      : std::runtime_error(message), status_(status), code_(std::move(code)) {}

  int status() const { return status_; }
  const std::string& code() const { return code_; }

 private:
  int status_;
  std::string code_;
};

}  // namespace bramble
