#include "engine/formats/special_tokens.h"

#include <algorithm>
#include <array>

namespace bramble {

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

void complete_end_tokens(Vocabulary& vocabulary) {
  constexpr auto markers =
      std::to_array<std::string_view>({"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>",
                                       "<|endoftext|>", "<end_of_turn>", "<eos>", "<|end|>"});
  std::vector<Token>& ends = vocabulary.end_tokens;
  if (vocabulary.eos) ends.push_back(*vocabulary.eos);
  for (size_t id = 0; id < vocabulary.tokens.size(); ++id) {
    const std::string& text = vocabulary.tokens[id];
    if (!text.starts_with('<') || std::ranges::find(markers, text) == markers.end()) continue;
    // Phi ends a turn with this one, but gpt-oss only a part of its reply.
    if (text == "<|end|>" && find_special_token(vocabulary, "<|return|>")) continue;
    // Some converters mark these as normal; "<eos>", though, may truly be.
    if (vocabulary.kinds[id] == TokenKind::normal && !is_barred_marker(text)) continue;
    vocabulary.kinds[id] = TokenKind::control;
    ends.push_back(static_cast<Token>(id));
  }
  std::ranges::sort(ends);
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
}

}  // namespace bramble
