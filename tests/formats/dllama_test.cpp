#include "engine/formats/dllama/files.h"

#include "tests/formats/refusal.h"

namespace bramble {
namespace {

std::string int32s(const std::vector<uint32_t>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(uint32_t)};
}

std::string header(uint32_t magic, const std::vector<uint32_t>& pairs) {
  return int32s({magic, static_cast<uint32_t>(8 + 4 * pairs.size())}) + int32s(pairs);
}

std::string tokenizer(const std::vector<std::string>& tokens, uint32_t bos, uint32_t eos) {
  std::string bytes =
      header(0x567124, {0, 1, 1, static_cast<uint32_t>(tokens.size()), 3, bos, 7, 2, 8, 1, 9, 1});
  bytes += "{}!" + int32s({eos});
  for (const std::string& token : tokens) bytes += int32s({0, static_cast<uint32_t>(token.size())}) + token;
  return bytes;
}

TEST_CASE("a .m must be exactly as long as its header says") {
  const std::string head =
      header(0x0A00ABCD, {1, 0xABCD00, 2, 32, 3, 64, 4, 1, 5, 1, 6, 1, 9, 10, 10, 99, 13, 0});
  const uint64_t size = head.size() + 4 * (2 * 10 * 32 + 4 * 32 * 32 + 3 * 32 * 64 + 3 * 32);
  CHECK(parse_dllama_model(head, size).tensors.at({Role::output}).offset == size - 4 * 10 * 32);
  check_refusal([&] { parse_dllama_model(head, size - 1); }, "cut short");
  check_refusal([&] { parse_dllama_model(head, size + 1); }, "that its header describes");
  check_refusal([&] { parse_dllama_model(header(0xABCD00, {}), size); }, "older format");
  CHECK(count_refusals_of_damage(head, [&](const std::string& bytes) { parse_dllama_model(bytes, size); }) >
        100);
}

TEST_CASE("a .t's special tokens tell its family") {
  const std::string bytes =
      tokenizer({"a", "b", "c", "d", "<|endoftext|>", "<|im_start|>", "<|im_end|>", "<think>"}, 4, 6);
  const Vocabulary vocabulary = parse_dllama_tokenizer(bytes);
  using enum TokenKind;
  CHECK(vocabulary.kinds ==
        std::vector{normal, normal, normal, normal, control, control, control, user_defined});
  CHECK(vocabulary.pre_tokenizer == "qwen2");
  CHECK(vocabulary.chat_template == "{}");
  CHECK(vocabulary.end_tokens == std::vector<Token>{4, 6});
  CHECK(count_refusals_of_damage(bytes, parse_dllama_tokenizer) > 100);
}

TEST_CASE("a .t made from SentencePiece becomes SentencePiece again") {
  std::vector<std::string> tokens{"<unk>", "<s>", "</s>"};
  for (int byte = 0; byte < 256; ++byte) tokens.emplace_back(1, static_cast<char>(byte));
  tokens.insert(tokens.end(), {" a", "a"});
  const Vocabulary vocabulary = parse_dllama_tokenizer(tokenizer(tokens, 1, 2));
  CHECK(vocabulary.algorithm == TokenizerAlgorithm::sentencepiece);
  CHECK(vocabulary.tokens[13] == "<0x0A>");
  CHECK(vocabulary.tokens[259] == "\u2581a");
  CHECK(vocabulary.kinds[2] == TokenKind::control);
  CHECK(vocabulary.kinds[259] == TokenKind::normal);
}

}  // namespace
}  // namespace bramble
