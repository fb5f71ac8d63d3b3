// Reads a string as it arrives, from after its opening quote.
#pragma once

#include <string>

#include "engine/text/grammar/notation.h"

namespace bramble {

class StringReader {
 public:
  enum class Outcome { goes_on, ended, ended_before };  // with this byte, or with the one before it

  // With `drops_line_break`, one before the closing quote is not part of the string.
  StringReader(const Quoting& quoting, bool drops_line_break)
      : quoting_(&quoting), drops_line_break_(drops_line_break) {}

  // Appends the string's own bytes, without any escapes.
  Outcome push(char byte, std::string& text);

 private:
  Outcome push_unescaped(char byte, std::string& text);
  bool push_to_escape(char byte, std::string& text);
  void put_code(char32_t code, std::string& text);
  void end_surrogates(std::string& text);

  const Quoting* quoting_;
  bool drops_line_break_;
  bool is_after_quote_ = false;
  char32_t high_surrogate_ = 0;
  std::string held_;  // an escape, or what may be the closing quote
};

}  // namespace bramble
