// POST /apply-template, /tokenize and /detokenize, as llama-server has them: JSON text in and out.
#pragma once

#include <string>
#include <string_view>

#include "engine/text/chat/chat_format.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace bramble {

std::string answer_apply_template(std::string_view text, const ChatFormat& format);
std::string answer_tokenize(std::string_view text, const Tokenizer& tokenizer);
// `vocab_size` is the model's, which may be more than the tokenizer's.
std::string answer_detokenize(std::string_view text, const Tokenizer& tokenizer, size_t vocab_size);

}  // namespace bramble
