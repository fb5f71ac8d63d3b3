#include "engine/formats/gguf/builder.h"
#include "engine/formats/gguf/model.h"
#include "engine/io/parsing.h"
#include "tests/formats/refusal.h"

namespace bramble {
namespace {

using Strings = std::vector<std::string>;

GgufBuilder llama3_vocabulary() {
  GgufBuilder out;
  out.set("tokenizer.ggml.model", std::string("gpt2"));
  out.set("tokenizer.ggml.tokens",
          Strings{"a", "<eos>", "<|begin_of_text|>", "<|end_of_text|>", "<|eot_id|>"});
  out.set("tokenizer.ggml.token_type", std::vector<int32_t>{1, 1, 3, 3, 1});
  out.set("tokenizer.ggml.merges", Strings{});
  out.set("tokenizer.ggml.bos_token_id", uint32_t{2});
  out.set("tokenizer.ggml.eos_token_id", uint32_t{3});
  return out;
}

TEST_CASE("an old Llama 3 blob gets its pre-tokenizer, BOS and end tokens") {
  const std::string bytes = llama3_vocabulary().header();
  const Vocabulary vocabulary = gguf_vocabulary(parse_gguf(bytes).metadata);
  CHECK(vocabulary.pre_tokenizer == "llama-bpe");
  CHECK(vocabulary.add_bos);
  CHECK(vocabulary.end_tokens == std::vector<Token>{3, 4});
  CHECK(vocabulary.kinds[4] == TokenKind::control);
}

TEST_CASE("a special token outside the vocabulary is refused") {
  GgufBuilder out = llama3_vocabulary();
  out.set("tokenizer.ggml.eot_token_id", uint32_t{5});
  const std::string bytes = out.header();
  check_refusal([&] { gguf_vocabulary(parse_gguf(bytes).metadata); },
                "below 5 for tokenizer.ggml.eot_token_id");
}

TEST_CASE("a cut or damaged GGUF header is refused") {
  GgufBuilder out = llama3_vocabulary();
  out.add_tensor("x", WeightType::q4_0, {3, 64});
  const std::string bytes = out.header();
  CHECK(parse_gguf(bytes).data_offset == bytes.size());
  CHECK(parse_gguf(bytes).tensors.at("x").dimensions == std::vector<uint64_t>{3, 64});
  for (size_t size = 4; size + gguf_default_alignment < bytes.size(); ++size) {
    CHECK_THROWS_AS(parse_gguf(bytes.substr(0, size)), OutOfBytes);
  }
  const auto parse = [](const std::string& input) { gguf_vocabulary(parse_gguf(input).metadata); };
  CHECK(count_refusals_of_damage(bytes, parse) > 100);
  check_refusal([] { parse_gguf({"GGUF\1\0\0\0", 8}); }, "version 1 is not supported");
  check_refusal([] { parse_gguf({"GGUF\0\0\0\3", 8}); }, "big-endian");
}

TEST_CASE("a tensor's size cannot overflow or cut a block") {
  CHECK(stored_bytes("x", {WeightType::q4_0, {3, 64}}) == 3 * 2 * 18);
  check_refusal([] { stored_bytes("x", {WeightType::f32, {1ULL << 32, 1ULL << 32}}); }, "impossible shape");
  check_refusal([] { stored_bytes("x", {WeightType::q4_k, {8, 576}}); }, "needs a multiple of 256");
}

TEST_CASE("any part's name gives all parts' names") {
  CHECK(gguf_part_names("q/m-00002-of-00002.gguf") ==
        Strings{"q/m-00001-of-00002.gguf", "q/m-00002-of-00002.gguf"});
  CHECK(gguf_part_names("m-1-of-2.gguf") == Strings{"m-1-of-2.gguf"});
  CHECK(gguf_stem("m.Q4_0.gguf") == "m.Q4_0");
}

}  // namespace
}  // namespace bramble
