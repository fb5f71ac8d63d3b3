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

  TemplateError(Kind kind, const std::string& message, int line, int column)
      : std::runtime_error(kind == Kind::raised ? message
                                                : "line " + std::to_string(line) + ", column " +
                                                      std::to_string(column) + ": " + message),
        kind_(kind),
        line_(line),
        column_(column) {}

  Kind kind() const { return kind_; }
  // Both count from 1.
  int line() const { return line_; }
  int column() const { return column_; }

 private:
  Kind kind_;
  int line_;
  int column_;
};

}  // namespace bramble
