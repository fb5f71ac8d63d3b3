// The input of an embedding model or a reranker, and how it is made from what a request holds.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "engine/formats/model_description.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace bramble {

struct Passage {
  std::vector<Token> tokens;  // with the special ones, such as [CLS] and [SEP]
  size_t document_start = 0;  // in a pair, where the second segment starts; otherwise 0

  bool operator==(const Passage&) const = default;
};

// Thread-safe. It keeps no reference to the model. A passage may come out longer than max_tokens(), for the
// caller to refuse or to cut. Text stays text: "[SEP]" in it never becomes the special token.
class PassageMaker {
 public:
  // For an embedding model or a reranker. Throws ModelError.
  explicit PassageMaker(const ModelDescription& model);

  // These three throw std::invalid_argument, also where the passage would have no token at all.
  Passage from_text(std::string_view text) const;
  // Adds the special tokens at either end unless they are there. Refuses an id outside the vocabulary.
  Passage from_tokens(std::span<const Token> tokens) const;
  // For a reranker. The query comes from from_text, so that it is tokenized once for all documents.
  Passage from_pair(const Passage& query, std::string_view document) const;

  // Special tokens included. A decoder's Deployment may have a smaller context; see Embedder::max_tokens.
  size_t max_tokens() const { return max_tokens_; }
  // Drops the end of the text and keeps the special tokens, as sentence-transformers does; a pair loses from
  // its longer text first. A passage that fits stays as it is. Throws std::invalid_argument if `most` leaves
  // no room beside the special tokens.
  void cut(Passage& passage, size_t most) const;

  const Tokenizer& tokenizer() const { return tokenizer_; }

 private:
  void append_text(std::string_view text, std::vector<Token>& tokens) const;

  Tokenizer tokenizer_;
  size_t max_tokens_;
  bool lowers_case_;
  std::vector<Token> opening_;    // before the first text
  std::vector<Token> closing_;    // after each text
  std::vector<Token> reopening_;  // before the second text of a pair
};

}  // namespace bramble
