// Parts that the APIs' answers share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/generate/event.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "server/api/json_text.h"

namespace bramble {

std::string fresh_id(std::string_view prefix);
// As RFC 3339 has it.
std::string utc_time(int64_t unix_seconds);
// A call that was cut short has none.
std::optional<Json> whole_arguments(const std::string& text);
Json logprob_json(const ReplyToken& step, const Tokenizer& tokenizer);  // already `printed`
Json timings_json(const Finish& finish);

}  // namespace bramble
