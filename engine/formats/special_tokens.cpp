#include "engine/formats/special_tokens.h"

#include <algorithm>
#include <array>

namespace bramble {
namespace {

// Files give the markers of Gemma, gpt-oss and LFM2 any type, some so that a reply shows them. A message's
// text must not produce them, and a reply's format says which control tokens its parser sees.
void make_markers_control(Vocabulary& vocabulary) {
  constexpr auto family_signs =
      std::to_array<std::string_view>({"<|turn>", "<|channel|>", "<|tool_call_start|>"});
  const bool has_barred_markers =
      std::ranges::find_first_of(vocabulary.tokens, family_signs) != vocabulary.tokens.end();
  for (size_t id = 0; id < vocabulary.tokens.size(); ++id) {
    const std::string& text = vocabulary.tokens[id];
    if (text.size() <= 4 || !text.starts_with('<') || !text.ends_with('>')) continue;
    // Gemma 4's have a bar on one side only, as in <|turn> and <turn|>.
    const bool has_bar = text.starts_with("<|") || text.ends_with("|>");
    if ((has_barred_markers && has_bar) || text == "<start_of_turn>" || text == "<end_of_turn>") {
      vocabulary.kinds[id] = TokenKind::control;
    }
  }
}

// Some GGUFs give these the type of normal or user-defined tokens, which a file's text could produce.
void make_infill_markers_control(Vocabulary& vocabulary) {
  for (size_t id = 0; id < vocabulary.tokens.size(); ++id) {
    const std::string& text = vocabulary.tokens[id];
    const bool is_for_infill = text.starts_with("<|fim_") || text.starts_with("<\uFF5Cfim") ||
                               text == "<|repo_name|>" || text == "<|file_sep|>";
    if (is_for_infill && is_barred_marker(text)) vocabulary.kinds[id] = TokenKind::control;
  }
}

void complete_end_tokens(Vocabulary& vocabulary) {
  constexpr auto markers = std::to_array<std::string_view>(
      {"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>", "<end_of_turn>", "<eos>",
       "<turn|>", "<|tool_response>", "<|end|>", "<|return|>", "<|call|>"});
  std::vector<Token>& ends = vocabulary.end_tokens;
  if (vocabulary.eos) ends.push_back(*vocabulary.eos);
  for (size_t id = 0; id < vocabulary.tokens.size(); ++id) {
    const std::string& text = vocabulary.tokens[id];
    if (!text.starts_with('<') || std::ranges::find(markers, text) == markers.end()) continue;
    // Some converters mark these as normal; "<eos>", though, may truly be.
    if (vocabulary.kinds[id] == TokenKind::normal && !is_barred_marker(text)) continue;
    vocabulary.kinds[id] = TokenKind::control;
    ends.push_back(static_cast<Token>(id));
  }
  // Phi ends a turn with <|end|>, but gpt-oss only a part of its reply, even if a file lists it.
  if (find_special_token(vocabulary, "<|return|>")) {
    std::erase_if(ends, [&](Token token) { return vocabulary.tokens[token] == "<|end|>"; });
  }
  std::ranges::sort(ends);
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
}

}  // namespace

std::optional<Token> find_special_token(const Vocabulary& vocabulary, std::string_view text) {
  for (size_t id = 0; id < vocabulary.tokens.size(); ++id) {
    if (vocabulary.kinds[id] != TokenKind::normal && vocabulary.tokens[id] == text) {
      return static_cast<Token>(id);
    }
  }
  return std::nullopt;
}

bool is_barred_marker(std::string_view text) {
  return text.size() > 4 && ((text.starts_with("<|") && text.ends_with("|>")) ||
                             (text.starts_with("<\uFF5C") && text.ends_with("\uFF5C>")));
}

std::string infer_pre_tokenizer(const Vocabulary& vocabulary) {
  // Fine-tunes of every family add <|im_start|>, so it comes last.
  constexpr auto families = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"<|start_header_id|>", "llama-bpe"},
      {"<|begin_of_text|>", "llama-bpe"},
      {"<|vision_start|>", "qwen2"},
      {"[INST]", "tekken"},
      {"<jupyter_script>", "smollm"},
      {"<|im_start|>", "qwen2"},
  });
  for (const auto& [marker, name] : families) {
    if (find_special_token(vocabulary, marker)) return std::string(name);
  }
  return "";
}

bool is_phi3_vocabulary(const Vocabulary& vocabulary) {
  return vocabulary.algorithm == TokenizerAlgorithm::sentencepiece &&
         find_special_token(vocabulary, "<|placeholder1|>") && find_special_token(vocabulary, "<|end|>");
}

void mark_byte_tokens(Vocabulary& vocabulary) {
  for (size_t id = 0; id < vocabulary.tokens.size(); ++id) {
    const std::string& text = vocabulary.tokens[id];
    if (text.size() == 6 && text.starts_with("<0x") && text.ends_with('>')) {
      vocabulary.kinds[id] = TokenKind::byte;
    }
  }
}

void complete_special_tokens(Vocabulary& vocabulary) {
  make_markers_control(vocabulary);
  make_infill_markers_control(vocabulary);
  complete_end_tokens(vocabulary);
  // Some of Gemma 4's files leave BOS to the chat template, but a plain completion needs it too.
  if (vocabulary.bos && find_special_token(vocabulary, "<|turn>")) vocabulary.add_bos = true;
}

}  // namespace bramble
