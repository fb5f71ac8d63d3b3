// Breaks streamed prose between words, where a terminal would break it within one.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace bramble {

// Fenced code is left as it is, so that it can be copied.
class WordWrapper {
 public:
  // With 0 columns, all text passes at once and unchanged.
  explicit WordWrapper(size_t columns = 0) : columns_(columns) {}

  // Takes valid UTF-8, and holds back a word until it has ended.
  std::string push(std::string_view text);
  std::string finish();

 private:
  void place_word(std::string& out);

  size_t columns_;
  size_t column_ = 0;
  std::string gap_;  // the white space before the word
  std::string word_;
  size_t word_columns_ = 0;
  bool is_in_code_ = false;
};

}  // namespace bramble
