#include "engine/text/infill.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "engine/formats/special_tokens.h"
#include "engine/text/tokenizer/fragment.h"

namespace bramble {
namespace {

struct InfillSpelling {
  std::string_view prefix, suffix, middle, repository, file_separator, other_end;
};

constexpr auto infill_spellings = std::to_array<InfillSpelling>({
    // Qwen, Granite 4
    {"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|repo_name|>", "<|file_sep|>", "<|fim_pad|>"},
    // StarCoder, Granite 3
    {"<fim_prefix>", "<fim_suffix>", "<fim_middle>", "<repo_name>", "<file_sep>", "<fim_pad>"},
    {"<|fim_pre|>", "<|fim_suf|>", "<|fim_mid|>"},           // LFM2
    {"<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"},  // DeepSeek-Coder
    {"▁<PRE>", "▁<SUF>", "▁<MID>", "", "", "▁<EOT>"},        // Code Llama
    {"[PREFIX]", "[SUFFIX]"},                                // Codestral
});

void append_tokens(std::vector<Token>& tokens, std::span<const Token> more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

}  // namespace

std::optional<InfillFormat> InfillFormat::of(const Vocabulary& vocabulary) {
  for (const InfillSpelling& spelling : infill_spellings) {
    InfillFormat format;
    const auto find = [&](std::string_view text) {
      const std::optional<Token> token = text.empty() ? std::nullopt : find_special_token(vocabulary, text);
      if (token) format.all_.push_back(*token);
      return token;
    };
    const std::optional<Token> prefix = find(spelling.prefix);
    const std::optional<Token> suffix = prefix ? find(spelling.suffix) : std::nullopt;
    if (!prefix || !suffix) continue;
    format.prefix_ = *prefix;
    format.suffix_ = *suffix;
    format.middle_ = find(spelling.middle);
    format.repository_ = find(spelling.repository);
    format.file_separator_ = find(spelling.file_separator);
    find(spelling.other_end);
    return format;
  }
  return std::nullopt;
}

// In the form in which Qwen2.5-Coder and StarCoder2 read whole repositories, where there are tokens for that.
std::vector<Token> InfillFormat::other_files(const InfillText& text, const Tokenizer& tokenizer) const {
  std::vector<Token> tokens;
  if (text.other_files.empty()) return tokens;
  const auto add = [&](std::optional<Token> marker, const std::string& piece) {
    if (marker) tokens.push_back(*marker);
    append_tokens(tokens, encode_fragment(tokenizer, piece, SpecialTokens::as_text));
  };
  if (repository_) add(repository_, "project\n");
  for (const auto& [name, content] : text.other_files) {
    add(file_separator_, file_separator_ ? (name + "\n").append(content) : content + "\n\n");
  }
  if (file_separator_) add(file_separator_, "file\n");
  return tokens;
}

InfillPrompt InfillFormat::prompt(const InfillText& text, const Tokenizer& tokenizer, size_t most) const {
  const std::vector<Token> others = other_files(text, tokenizer);
  const std::vector<Token> before = tokenizer.encode(text.prefix, SpecialTokens::as_text);
  const std::vector<Token> after = encode_fragment(tokenizer, text.suffix, SpecialTokens::as_text);
  constexpr size_t markers = 4;  // with BOS
  const size_t room = most - std::min(most, markers);
  // What precedes the gap tells more, so it may take three quarters.
  const size_t kept_before = std::min(before.size(), room - std::min(after.size(), room / 4));
  const size_t kept_after = std::min(after.size(), room - kept_before);
  const size_t kept_others = std::min(others.size(), room - kept_before - kept_after);

  InfillPrompt prompt{.is_cut = kept_before + kept_after + kept_others <
                                before.size() + after.size() + others.size()};
  const auto add = [&](Token marker, std::span<const Token> part) {
    prompt.tokens.push_back(marker);
    append_tokens(prompt.tokens, part);
  };
  append_tokens(prompt.tokens, std::span(others).last(kept_others));
  if (middle_) add(prefix_, std::span(before).last(kept_before));
  add(suffix_, std::span(after).first(kept_after));
  middle_ ? add(*middle_, {}) : add(prefix_, std::span(before).last(kept_before));
  tokenizer.add_bos(prompt.tokens);
  return prompt;
}

}  // namespace bramble
