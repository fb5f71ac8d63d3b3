#include "engine/text/tokenizer/pre_tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include <algorithm>
#include <cstdint>
#include <new>
#include <string>

#include "engine/io/model_error.h"
#include "engine/io/parsing.h"
#include "engine/text/tokenizer/normalize.h"
#include "engine/text/utf8.h"

namespace bramble {
namespace {

// Each pattern matches at any position, so its matches tile the text. `~` stands for the members of
// Unicode's White_Space, because PCRE2's own \s also takes U+180E.
constexpr std::string_view white_space = R"(\t-\r\x{85}\p{Z})";
constexpr std::string_view digit_pattern = R"(\p{N}|\P{N}+)";
constexpr std::string_view gpt2_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^~\p{L}\p{N}]+|[~]+(?![^~])|[~]+)";
constexpr std::string_view llama3_pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^~\p{L}\p{N}]+[\r\n]*|[~]*[\r\n]+|[~]+(?![^~])|[~]+)";
constexpr std::string_view qwen2_pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                                           R"(| ?[^~\p{L}\p{N}]+[\r\n]*|[~]*[\r\n]+|[~]+(?![^~])|[~]+)";
constexpr std::string_view qwen35_pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
    R"(| ?[^~\p{L}\p{M}\p{N}]+[\r\n]*|[~]*[\r\n]+|[~]+(?![^~])|[~]+)";
constexpr std::string_view tekken_pattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^~\p{L}\p{N}]+[\r\n/]*|[~]*[\r\n]+|[~]+(?![^~])|[~]+)";
constexpr std::string_view gpt4o_pattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^~\p{L}\p{N}]+[\r\n/]*|[~]*[\r\n]+|[~]+(?![^~])|[~]+)";

struct Family {
  std::string_view name;
  std::string_view pattern;
  bool isolates_digits = false;
  bool composes = false;  // to NFC
  bool takes_whole_words = false;
};

constexpr Family families[] = {
    {.name = "gpt-2", .pattern = gpt2_pattern},
    {.name = "smollm", .pattern = gpt2_pattern, .isolates_digits = true},
    {.name = "refact", .pattern = gpt2_pattern, .isolates_digits = true},
    {.name = "starcoder", .pattern = gpt2_pattern, .isolates_digits = true},
    {.name = "llama-bpe", .pattern = llama3_pattern, .takes_whole_words = true},
    {.name = "llama3", .pattern = llama3_pattern, .takes_whole_words = true},
    {.name = "llama-v3", .pattern = llama3_pattern, .takes_whole_words = true},
    {.name = "smaug-bpe", .pattern = llama3_pattern, .takes_whole_words = true},
    {.name = "dbrx", .pattern = llama3_pattern},
    {.name = "lfm2", .pattern = llama3_pattern, .takes_whole_words = true},
    {.name = "qwen2", .pattern = qwen2_pattern, .composes = true},
    {.name = "deepseek-r1-qwen", .pattern = qwen2_pattern, .composes = true},
    {.name = "qwen35", .pattern = qwen35_pattern, .composes = true},
    {.name = "tekken", .pattern = tekken_pattern, .takes_whole_words = true},
    {.name = "gpt-4o", .pattern = gpt4o_pattern},
};

const Family& family_named(std::string_view name) {
  for (const Family& family : families) {
    if (family.name == name) return family;
  }
  throw ModelError(fmt::format("the pre-tokenizer \"{}\" is not supported; the supported ones are {}", name,
                               list_names(families, &Family::name)));
}

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

}  // namespace

class PreTokenizer::Pattern {
 public:
  explicit Pattern(std::string_view pattern) {
    std::string source;
    for (const char& c : pattern) source += c == '~' ? white_space : std::string_view(&c, 1);
    int error = 0;
    PCRE2_SIZE error_offset = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                              PCRE2_UTF | PCRE2_UCP | PCRE2_ANCHORED, &error, &error_offset, nullptr));
    if (!code_) throw ModelError(fmt::format("PCRE2 cannot compile the pre-tokenizer: error {}", error));
    if (!context_) throw std::bad_alloc();
    // Where the system forbids generated code this fails, and PCRE2 interprets the pattern.
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
    // The patterns step back over a run only once, but one run may be longer than the default limit.
    pcre2_set_match_limit(context_.get(), UINT32_MAX);
  }

  // `text` is valid UTF-8; left to itself, PCRE2 would check all the rest of it again at each word.
  void split(std::string_view text, const WordSink& sink) const {
    const Owned<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    if (!match) throw std::bad_alloc();
    for (size_t begin = 0; begin < text.size();) {
      const int result = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                                     begin, PCRE2_NO_UTF_CHECK, match.get(), context_.get());
      if (result < 0) throw std::runtime_error(fmt::format("PCRE2 cannot split the text: error {}", result));
      const size_t end = pcre2_get_ovector_pointer(match.get())[1];
      sink(text.substr(begin, end - begin));
      begin = end;
    }
  }

 private:
  Owned<pcre2_code> code_{nullptr, pcre2_code_free};
  Owned<pcre2_match_context> context_{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

PreTokenizer::PreTokenizer(std::string_view name) {
  const Family& family = family_named(name);
  if (family.isolates_digits) stages_.push_back(std::make_shared<Pattern>(digit_pattern));
  stages_.push_back(std::make_shared<Pattern>(family.pattern));
  composes_ = family.composes;
  takes_whole_words_ = family.takes_whole_words;
}

void PreTokenizer::split(std::string_view text, const WordSink& sink) const {
  while (!text.empty()) {
    const std::string_view valid = text.substr(0, valid_utf8_prefix(text));
    if (valid.empty()) {
      sink(text.substr(0, 1));
    } else if (composes_) {
      split_from(0, to_nfc(valid), sink);
    } else {
      split_from(0, valid, sink);
    }
    text.remove_prefix(std::max<size_t>(valid.size(), 1));
  }
}

void PreTokenizer::split_from(size_t stage, std::string_view text, const WordSink& sink) const {
  if (stage + 1 == stages_.size()) {
    stages_[stage]->split(text, sink);
  } else {
    stages_[stage]->split(text, [&](std::string_view part) { split_from(stage + 1, part, sink); });
  }
}

}  // namespace bramble
