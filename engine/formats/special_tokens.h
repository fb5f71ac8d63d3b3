// What a vocabulary's special tokens tell about it, where its file is silent.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/formats/vocabulary.h"

namespace bramble {

// Among the tokens that are not normal.
std::optional<Token> find_special_token(const Vocabulary& vocabulary, std::string_view text);

// Whether `text` has the form <|name|>, with ASCII's bars or DeepSeek's wide ones.
bool is_barred_marker(std::string_view text);

// The pre-tokenizer of the family that has these special tokens; empty if it is unknown.
std::string infer_pre_tokenizer(const Vocabulary& vocabulary);

// Whether these are Phi-3's tokens, most of which swallow the white space after them.
bool is_phi3_vocabulary(const Vocabulary& vocabulary);

// Gives the tokens that are spelled <0xNN> their kind.
void mark_byte_tokens(Vocabulary& vocabulary);

// Supplies what many files leave out. The well-known markers become control tokens, `eos` and the end markers
// join the end tokens, which are sorted, and Gemma 4 gets its BOS.
void complete_special_tokens(Vocabulary& vocabulary);

}  // namespace bramble
