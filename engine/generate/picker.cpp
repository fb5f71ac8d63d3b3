#include "engine/generate/picker.h"

#include <utility>

#include "engine/generate/reply_writer.h"
#include "engine/model/evaluator.h"

namespace bramble {

PickerVocabulary::PickerVocabulary(Tokenizer tokenizer, size_t size)
    : tokenizer_(std::move(tokenizer)), size_(size) {
  for (Token token = 0; static_cast<size_t>(token) < tokenizer_.size(); ++token) {
    if (tokenizer_.is_end(token)) end_tokens_.push_back(token);
  }
}

const TokenTrie& PickerVocabulary::trie() {
  return trie_ ? *trie_ : trie_.emplace(tokenizer_, size_);
}

Picker::Picker(const Request& request, PickerVocabulary& vocabulary, size_t max_tokens)
    : request_(request),
      vocabulary_(vocabulary),
      sampler_(request.sampling, vocabulary.size(), request.prompt, max_tokens,
               request.ignore_eos ? vocabulary.end_tokens() : std::span<const Token>()) {
  if (!request.grammar) return;
  const Tokenizer& tokenizer = vocabulary.tokenizer();
  constraint_ = std::make_unique<Constraint>(request.grammar, vocabulary.trie(),
                                             visible_controls(request.format, tokenizer),
                                             request.starts_text && tokenizer.adds_space_prefix());
}

size_t Picker::best_logits() {
  if (request_.logprobs) return 0;
  return sampler_.deciding_logits(max_best_logits,
                                  constraint_ ? vocabulary_.size() - constraint_->allowed().count : 0);
}

Token Picker::pick(std::span<const float> logits) {
  Token token = 0;
  if (imposed_.empty()) {
    token = sampler_.sample(logits, constraint_ ? constraint_->allowed().bits : std::span<const uint64_t>());
  } else {
    token = imposed_.front();
    imposed_.pop_front();
    sampler_.force(token);
  }
  if (constraint_) constraint_->accept(token);
  return token;
}

void Picker::impose(std::string_view text) {
  const std::vector<Token> tokens = vocabulary_.tokenizer().encode(text, SpecialTokens::parse);
  imposed_.insert(imposed_.end(), tokens.begin(), tokens.end());
}

}  // namespace bramble
