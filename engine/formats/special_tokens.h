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

// Adds `eos` and the well-known end markers, which many files leave out, to the end tokens, and sorts them.
void complete_end_tokens(Vocabulary& vocabulary);

}  // namespace bramble
