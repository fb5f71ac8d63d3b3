// Parts that chat completions, completions and responses share.
#pragma once

#include <string>
#include <string_view>

#include "engine/generate/event.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "server/api/json_text.h"

namespace bramble {

std::string fresh_id(std::string_view prefix);
Json logprob_json(const ReplyToken& step, const Tokenizer& tokenizer);  // already `printed`
Json timings_json(const Finish& finish);

}  // namespace bramble
