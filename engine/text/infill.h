// Fill-in-the-middle: a prompt from which a model writes what lies between two texts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/text/tokenizer/tokenizer.h"

namespace bramble {

struct InfillText {
  struct OtherFile {
    std::string name;
    std::string text;
  };

  std::string prefix;
  std::string suffix;
  std::vector<OtherFile> other_files;  // the least important first
};

struct InfillPrompt {
  std::vector<Token> tokens;
  bool is_cut = false;
};

class InfillFormat {
 public:
  // Nothing if the vocabulary lacks the tokens.
  static std::optional<InfillFormat> of(const Vocabulary& vocabulary);

  // To keep within `most` tokens it drops the start of the other files, and then what is furthest from the
  // gap. A control token's text stays text.
  InfillPrompt prompt(const InfillText& text, const Tokenizer& tokenizer, size_t most = SIZE_MAX) const;
  // Models end the middle with any of the format's tokens, and not only with an end token.
  const std::vector<Token>& stop_tokens() const { return all_; }

 private:
  std::vector<Token> other_files(const InfillText& text, const Tokenizer& tokenizer) const;

  Token prefix_ = 0;
  Token suffix_ = 0;
  std::optional<Token> middle_;  // without it, the suffix comes first and the model goes on from the prefix
  std::optional<Token> repository_;
  std::optional<Token> file_separator_;
  std::vector<Token> all_;
};

}  // namespace bramble
