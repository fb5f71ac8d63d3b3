#pragma once

#include <stdexcept>
#include <string>

namespace bramble {

// what() gives the message, and the place unless the template raised it.
class TemplateError : public std::runtime_error {
 public:
  enum class Kind {
    syntax,      // the template cannot be parsed
    evaluation,  // it failed on these values
    raised,      // it called raise_exception: the message is for whoever sent the conversation
    limit,       // too deep, too many steps or too much memory
  };

  // The line and the column count from 1.
  TemplateError(Kind kind, const std::string& message, int line, int column)
      : std::runtime_error(kind == Kind::raised ? message
                                                : "line " + std::to_string(line) + ", column " +
                                                      std::to_string(column) + ": " + message),
        kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace bramble
