// Cuts text into the words within which merging works.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

namespace bramble {

class PreTokenizer {
 public:
  using WordSink = std::function<void(std::string_view word)>;

  // Takes a `tokenizer.ggml.pre` name. Throws ModelError for an unknown one.
  explicit PreTokenizer(std::string_view name);

  // Normalises first if the family does. A byte that is not valid UTF-8 becomes a word by itself.
  void split(std::string_view text, const WordSink& sink) const;
  // Whether a word that is itself a token skips merging.
  bool takes_whole_words() const { return takes_whole_words_; }

 private:
  class Pattern;
  void split_from(size_t stage, std::string_view text, const WordSink& sink) const;

  std::vector<std::shared_ptr<const Pattern>> stages_;
  bool composes_ = false;
  bool takes_whole_words_ = false;
};

}  // namespace bramble
