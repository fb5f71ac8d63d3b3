#include "engine/text/tokenizer/wordpiece.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>

#include "engine/text/tokenizer/normalize.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

constexpr size_t max_word_characters = 100;  // a longer word is unknown

utf8proc_category_t category_of(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

bool is_dropped(char32_t code) {
  if (code == '\t' || code == '\n' || code == '\r') return false;
  const utf8proc_category_t category = category_of(code);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_CO || code == replacement_character;
}

// All of ASCII's signs count, even those that Unicode calls symbols.
bool is_punctuation(char32_t code) {
  const utf8proc_category_t category = category_of(code);
  return category >= UTF8PROC_CATEGORY_PC &&
         category <= (code < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

// The blocks of ideographs that BERT knew. Hugging Face starts extension E 256 characters late.
bool is_chinese(char32_t code) {
  constexpr std::pair<char32_t, char32_t> blocks[] = {
      {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
      {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
  return code >= blocks[0].first &&
         std::ranges::any_of(blocks, [&](auto block) { return code >= block.first && code <= block.second; });
}

}  // namespace

// The word being read, which becomes tokens when it ends.
class WordPiece::Word {
 public:
  Word(const WordPiece& owner, std::vector<Token>& tokens) : owner_(owner), tokens_(tokens) {}

  void add(char32_t code) {
    if (characters_ > max_word_characters) return;
    const size_t before = text_.size();
    owner_.rules_.lowers_case ? append_lower_case(text_, code) : append_utf8(text_, code);
    characters_ += count_characters(std::string_view(text_).substr(before));
  }

  void end() {
    if (characters_ == 0) return;
    const size_t before = tokens_.size();
    if (characters_ > max_word_characters || !cover()) {
      tokens_.resize(before);
      tokens_.push_back(owner_.unknown_);
    }
    text_.resize(1);
    characters_ = 0;
  }

 private:
  bool cover() {
    for (std::string_view rest = text_; !rest.empty();) {
      const size_t least = rest.size() == text_.size() ? 2 : 1;  // the space alone is no piece
      size_t size = std::min(rest.size(), owner_.pieces_.longest());
      Token token = no_token;
      for (; size >= least; --size) {
        if (size < rest.size() && !starts_character(rest[size])) continue;
        token = owner_.pieces_.find(rest.substr(0, size));
        if (token != no_token) break;
      }
      if (token == no_token) return false;
      tokens_.push_back(token);
      rest.remove_prefix(size);
    }
    return true;
  }

  const WordPiece& owner_;
  std::vector<Token>& tokens_;
  std::string text_ = " ";  // a piece that starts a word has this space too
  size_t characters_ = 0;
};

WordPiece::WordPiece(const Vocabulary& vocabulary, const PieceTable& pieces)
    : pieces_(pieces), rules_(vocabulary.text_rules), unknown_(required_unknown_token(vocabulary)) {}

void WordPiece::add_character(char32_t code, Word& word) const {
  if (is_white_space(code)) return word.end();
  const bool stands_alone = is_punctuation(code) || (rules_.isolates_chinese && is_chinese(code));
  if (stands_alone) word.end();
  word.add(code);
  if (stands_alone) word.end();
}

void WordPiece::encode(std::string_view text, std::vector<Token>& tokens) const {
  Word word(*this, tokens);
  for (size_t offset = 0; offset < text.size();) {
    const Utf8Character character = read_utf8(text, offset);
    offset += character.size;
    if (is_dropped(character.code)) continue;
    if (!rules_.strips_accents || character.code < 0x80) {
      add_character(character.code, word);
      continue;
    }
    std::array<utf8proc_int32_t, 8> parts{};  // no canonical decomposition has more than four
    const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(character.code), parts.data(),
                                               parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    for (const utf8proc_int32_t part : std::span(parts).first(count)) {
      const auto code = static_cast<char32_t>(part);
      if (category_of(code) != UTF8PROC_CATEGORY_MN) add_character(code, word);
    }
  }
  word.end();
}

}  // namespace bramble
