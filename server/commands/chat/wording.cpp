#include "server/commands/chat/wording.h"

#include <fmt/format.h>

#include "server/commands/client/http_request.h"

namespace bramble {

std::string figures_of(const ReplySummary& summary, size_t context) {
  if (summary.reply_tokens == 0) return "";
  std::string text = fmt::format("{} token{}", summary.reply_tokens, summary.reply_tokens == 1 ? "" : "s");
  if (summary.tokens_per_second > 0) text += fmt::format(", {:.1f} tokens/s", summary.tokens_per_second);
  if (context > 0) {
    text += fmt::format(", context {} of {}", summary.prompt_tokens + summary.reply_tokens, context);
  }
  return text;
}

Cut cut_of(const ReplySummary& summary, std::optional<size_t> max_tokens) {
  if (summary.finish_reason != "length") return Cut::none;
  const bool may_have_reached =
      max_tokens && (summary.reply_tokens == 0 || summary.reply_tokens >= *max_tokens);
  return may_have_reached ? Cut::by_max_tokens : Cut::by_context;
}

std::string explain_failure(const std::exception& error, bool has_api_key) {
  const auto* refusal = dynamic_cast<const ApiError*>(&error);
  if (refusal != nullptr && refusal->status() == 401) {
    return fmt::format("the server {}; give its key in BRAMBLE_API_KEY or with --api-key-file",
                       has_api_key ? "refuses this API key" : "needs an API key");
  }
  if (refusal != nullptr && refusal->status() / 100 == 3) {
    return "the server redirects elsewhere; give its own address in --url, perhaps with https://";
  }
  if (dynamic_cast<const ConnectionError*>(&error) != nullptr) {
    return fmt::format("{}; check that the server is running", error.what());
  }
  return error.what();
}

bool is_context_full(const std::exception& error) {
  const auto* refusal = dynamic_cast<const ApiError*>(&error);
  return refusal != nullptr && (refusal->code() == "context_length_exceeded" || refusal->status() == 413);
}

}  // namespace bramble
