#pragma once

#include <string_view>
#include <vector>

#include "engine/text/tokenizer/tokenizer.h"

namespace bramble {

// Encodes text that goes on from other text, so without the space that SentencePiece puts first.
std::vector<Token> encode_fragment(const Tokenizer& tokenizer, std::string_view text, SpecialTokens special);

}  // namespace bramble
