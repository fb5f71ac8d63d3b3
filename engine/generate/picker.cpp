#include "engine/generate/picker.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "engine/generate/reply_writer.h"
#include "engine/model/evaluator.h"
#include "engine/text/tokenizer/fragment.h"

namespace bramble {
namespace {

constexpr size_t most_forced_bytes = 48;

std::vector<Token> banned_tokens(const Request& request, const PickerVocabulary& vocabulary) {
  const std::span<const Token> suppressed = vocabulary.tokenizer().suppressed_tokens();
  std::vector<Token> banned(suppressed.begin(), suppressed.end());
  if (request.ignore_eos) std::ranges::copy(vocabulary.end_tokens(), std::back_inserter(banned));
  return banned;
}

}  // namespace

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
               banned_tokens(request, vocabulary)) {
  if (!request.grammar) return;
  const Tokenizer& tokenizer = vocabulary.tokenizer();
  constraint_ = std::make_unique<Constraint>(request.grammar, vocabulary.trie(),
                                             visible_controls(request.format, tokenizer),
                                             request.starts_text && tokenizer.adds_space_prefix());
}

size_t Picker::best_logits(size_t drafted) {
  if (request_.logprobs || (constraint_ && drafted > 0)) return 0;
  // Penalties may lower each drafted token too.
  return sampler_.deciding_logits(max_best_logits,
                                  constraint_ ? vocabulary_.size() - constraint_->allowed().count : drafted);
}

std::span<const uint64_t> Picker::allowed() {
  return constraint_ ? constraint_->allowed().bits : std::span<const uint64_t>();
}

Token Picker::pick(std::span<const float> logits) {
  if (!imposed_.empty() && !allows(imposed_.front())) imposed_.clear();
  Token token = 0;
  if (imposed_.empty()) {
    token = sampler_.sample(logits, allowed());
  } else {
    token = imposed_.front();
    imposed_.pop_front();
    sampler_.force(token);
  }
  if (constraint_) constraint_->accept(token);
  return token;
}

void Picker::impose(std::string_view text) {
  const std::vector<Token> tokens = encode_fragment(tokenizer(), text, SpecialTokens::parse);
  imposed_.insert(imposed_.end(), tokens.begin(), tokens.end());
}

std::vector<Token> Picker::forced_tokens() {
  const std::string text = constraint_ ? constraint_->forced_text(most_forced_bytes) : "";
  return text.empty() ? std::vector<Token>() : encode_fragment(tokenizer(), text, SpecialTokens::parse);
}

void Picker::suppose(Token token) {
  if (constraint_) {
    if (supposed_ == 0) constraint_->mark();
    constraint_->accept(token);
  }
  sampler_.force(token);
  ++supposed_;
}

void Picker::take_back() {
  if (constraint_ && supposed_ > 0) constraint_->return_to_mark();
  for (; supposed_ > 0; --supposed_) sampler_.take_back();
}

}  // namespace bramble
