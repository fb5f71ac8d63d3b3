#include "engine/embed/passage.h"

#include <algorithm>

#include "engine/io/parsing.h"
#include "engine/text/tokenizer/normalize.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

void append_tokens(std::vector<Token>& tokens, std::span<const Token> more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

// How many tokens each text of a pair keeps, by Hugging Face's rule "longest first". Where both must be cut,
// each gets half, and the longer one any odd token.
std::pair<size_t, size_t> share_room(size_t first, size_t second, size_t room) {
  const size_t shorter = std::min({first, second, room / 2});
  return first > second ? std::pair(room - shorter, shorter) : std::pair(shorter, room - shorter);
}

}  // namespace

PassageMaker::PassageMaker(const ModelDescription& model)
    : tokenizer_(model.vocabulary),
      max_tokens_(model.spec.pooling.max_tokens),
      lowers_case_(model.spec.pooling.lowers_case) {
  const Vocabulary& vocabulary = model.vocabulary;
  if (vocabulary.add_bos && vocabulary.bos) opening_ = {*vocabulary.bos};
  if (vocabulary.closing) closing_ = {*vocabulary.closing};
  if (vocabulary.doubles_separator) reopening_ = closing_;
  if (model.spec.pooling.method == Pooling::rank && (opening_.empty() || closing_.empty())) {
    throw ModelError(model.name + " is a reranker, but its tokenizer has no tokens to put around a pair");
  }
}

void PassageMaker::append_text(std::string_view text, std::vector<Token>& tokens) const {
  std::string lowered;
  for (size_t offset = 0; lowers_case_ && offset < text.size();) {
    const Utf8Character character = read_utf8(text, offset);
    append_lower_case(lowered, character.code);
    offset += character.size;
  }
  append_tokens(tokens, tokenizer_.encode(lowers_case_ ? lowered : text, SpecialTokens::as_text));
  append_tokens(tokens, closing_);
}

Passage PassageMaker::from_text(std::string_view text) const {
  Passage passage{opening_};
  append_text(text, passage.tokens);
  if (passage.tokens.empty()) refuse("the text has no tokens");
  return passage;
}

Passage PassageMaker::from_tokens(std::span<const Token> tokens) const {
  for (const Token token : tokens) {
    if (static_cast<size_t>(token) < tokenizer_.size()) continue;
    refuse("token {} is outside the model's vocabulary of {}", token, tokenizer_.size());
  }
  if (!opening_.empty() && !tokens.empty() && tokens.front() == opening_[0]) tokens = tokens.subspan(1);
  if (!closing_.empty() && !tokens.empty() && tokens.back() == closing_[0]) {
    tokens = tokens.first(tokens.size() - 1);
  }
  Passage passage{opening_};
  append_tokens(passage.tokens, tokens);
  append_tokens(passage.tokens, closing_);
  if (passage.tokens.empty()) refuse("the list of tokens is empty");
  return passage;
}

Passage PassageMaker::from_pair(const Passage& query, std::string_view document) const {
  Passage passage = query;
  append_tokens(passage.tokens, reopening_);
  passage.document_start = passage.tokens.size();
  append_text(document, passage.tokens);
  return passage;
}

void PassageMaker::cut(Passage& passage, size_t most) const {
  std::vector<Token>& tokens = passage.tokens;
  if (tokens.size() <= most) return;
  const size_t start = passage.document_start;
  const size_t between = start > 0 ? closing_.size() + reopening_.size() : 0;
  const size_t special = opening_.size() + between + closing_.size();
  if (most <= special) refuse("{} tokens leave no room for text beside the {} special ones", most, special);

  const size_t query = start > 0 ? start - between - opening_.size() : 0;
  const size_t text = tokens.size() - special - query;
  const auto [kept_query, kept_text] = share_room(query, text, most - special);
  const auto drop_before = [&](size_t end, size_t count) {
    const auto last = tokens.begin() + static_cast<ptrdiff_t>(end);
    tokens.erase(last - static_cast<ptrdiff_t>(count), last);
  };
  drop_before(tokens.size() - closing_.size(), text - kept_text);
  drop_before(start - between, query - kept_query);
  passage.document_start -= query - kept_query;
}

}  // namespace bramble
