#include "engine/text/tokenizer/tokenizer.h"

#include <doctest/doctest.h>

#include "engine/formats/model_description.h"

namespace bramble {
namespace {

using Tokens = std::vector<Token>;
enum : Token { a, b, space, aa, ab, space_a, spaces, bos, end, think, padding };

Vocabulary small_vocabulary(const std::string& pre_tokenizer = "gpt-2") {
  Vocabulary vocabulary{.tokens = {"a", "b", "Ġ", "aa", "ab", "Ġa", "ĠĠ", "bb", "bab", "<é>", "[PAD]"},
                        .merges = {"a a", "a b", "Ġ a", "Ġ Ġ"},
                        .pre_tokenizer = pre_tokenizer,
                        .bos = bos,
                        .eos = end,
                        .end_tokens = {end}};
  vocabulary.kinds.assign(bos, TokenKind::normal);
  vocabulary.kinds.insert(vocabulary.kinds.end(), {TokenKind::control, TokenKind::control,
                                                   TokenKind::user_defined, TokenKind::unused});
  return vocabulary;
}

// Every second part is marked, starting with the second.
MarkedText alternating(std::initializer_list<std::string_view> parts) {
  MarkedText text;
  bool marked = true;
  for (const std::string_view part : parts) text.append(part, marked = !marked);
  return text;
}

}  // namespace

TEST_CASE("marks follow slices and appends, and join where they touch") {
  MarkedText text = alternating({"ab", "cd", "e", "fg"}).slice(3, 6);
  text.append(text);
  CHECK(text.text() == "defdef");
  CHECK(text.marks() == std::vector<MarkedText::Range>{{0, 1}, {2, 4}, {5, 6}});
  CHECK(text.touches_mark(1, 3));
  CHECK_FALSE(text.touches_mark(1, 2));
}

TEST_CASE("a control token is parsed only when none of its bytes is marked") {
  const Tokenizer tokenizer(small_vocabulary());
  CHECK(tokenizer.encode("bab", SpecialTokens::parse) == Tokens{end});
  CHECK(tokenizer.encode("bab", SpecialTokens::as_text) == Tokens{b, ab});
  CHECK(tokenizer.encode(alternating({"bab", "bab", "bab"})) == Tokens{end, b, ab, end});
  CHECK(tokenizer.encode(alternating({"ba", "b"})) == Tokens{b, ab});
  CHECK(tokenizer.encode(alternating({"", "b", "ab"})) == Tokens{b, ab});
  CHECK(tokenizer.encode(alternating({"b", "a", "b"})) == Tokens{b, ab});
}

TEST_CASE("marks neither split words nor stop user-defined tokens") {
  const Tokenizer tokenizer(small_vocabulary());
  CHECK(tokenizer.encode(alternating({" ", "a<é>a", "b"})) == Tokens{space_a, think, ab});
}

TEST_CASE("BOS is added once, and only if the vocabulary wants it") {
  Vocabulary vocabulary = small_vocabulary();
  Tokens tokens{a};
  Tokenizer(vocabulary).add_bos(tokens);
  CHECK(tokens == Tokens{a});
  vocabulary.add_bos = true;
  Tokenizer(vocabulary).add_bos(tokens);
  Tokenizer(vocabulary).add_bos(tokens);
  CHECK(tokens == Tokens{bos, a});
}

TEST_CASE("pieces are raw bytes, and any id is safe") {
  const Tokenizer tokenizer(small_vocabulary());
  const Tokens tokens{space_a, think, padding, end, -1, 11, INT32_MAX};
  CHECK(tokenizer.decode(tokens) == " a<é>bab");
  CHECK(tokenizer.is_end(end));
  CHECK_FALSE(tokenizer.is_end(bos));
  CHECK(tokenizer.size() == 11);
}

TEST_CASE("a byte with no token is dropped before merging") {
  CHECK(Tokenizer(small_vocabulary()).encode("axb\xFF", SpecialTokens::parse) == Tokens{ab});
}

TEST_CASE("SentencePiece falls back on bytes, then on one unknown token for a run") {
  using enum TokenKind;
  const Tokenizer tokenizer({.algorithm = TokenizerAlgorithm::sentencepiece,
                             .tokens = {"<unk>", "<s>", "<0xC3>", "<0xA9>", "▁", "a", "▁a", "aa"},
                             .kinds = {unknown, control, byte, byte, normal, normal, normal, normal},
                             .scores = {0, 0, 0, 0, -9, -9, -2, -1},
                             .space_prefix = SpacePrefix::every_fragment});
  CHECK(tokenizer.encode("aa aéxy", SpecialTokens::parse) == Tokens{4, 7, 6, 2, 3, 0});
  CHECK(tokenizer.encode("", SpecialTokens::parse).empty());
  CHECK(tokenizer.decode(Tokens{6, 6, 2, 3}) == "a aé");
}

TEST_CASE("scored bytes without a pattern merge across words, best score first") {
  const Tokenizer tokenizer({.algorithm = TokenizerAlgorithm::scored_bytes,
                             .tokens = {"a", " ", " a", "a ", "日", "\xC3", "\xA9"},
                             .kinds = std::vector(7, TokenKind::normal),
                             .scores = {0, 0, -2, -1, 0, 0, 0}});
  CHECK(tokenizer.encode("a a日é", SpecialTokens::parse) == Tokens{3, 0, 4, 5, 6});
}

TEST_CASE("long runs hit no limit of the pattern matcher") {
  constexpr size_t size = 1 << 20;
  CHECK(Tokenizer(small_vocabulary()).encode(std::string(size, 'a'), SpecialTokens::parse) ==
        Tokens(size / 2, aa));
  CHECK(Tokenizer(small_vocabulary("llama-bpe")).encode(std::string(size, ' '), SpecialTokens::parse) ==
        Tokens(size / 2, spaces));
  // These runs have no tokens, so only the patterns and NFC work on them.
  for (const char* family : {"smollm", "qwen2", "qwen35", "tekken", "gpt-4o"}) {
    for (const char* unit : {"X", "\t", "\t\n", "7", "\u0301\u0323", "\xFF"}) {
      std::string text;
      while (text.size() < size / 16) text += unit;
      CHECK(Tokenizer(small_vocabulary(family)).encode(text + "b", SpecialTokens::parse) == Tokens{b});
    }
  }
}

TEST_CASE("a long word is merged in stretches, between bytes that no token joins") {
  // "b " is in no token. A cut after any power of two would part a " ab" here.
  Vocabulary vocabulary{.algorithm = TokenizerAlgorithm::scored_bytes,
                        .tokens = {"a", "b", " ", "ab", " ab"}};
  vocabulary.kinds.assign(vocabulary.tokens.size(), TokenKind::normal);
  vocabulary.scores.assign(vocabulary.tokens.size(), 0);
  vocabulary.space_prefix = SpacePrefix::none;
  constexpr size_t count = 100'000;
  std::string text;
  for (size_t i = 0; i < count; ++i) text += " ab";
  CHECK(Tokenizer(vocabulary).encode(text, SpecialTokens::parse) == Tokens(count, 4));
}

TEST_CASE("Gemma's BPE merges a long run, in which nothing parts words") {
  const Tokenizer tokenizer({.algorithm = TokenizerAlgorithm::character_bpe,
                             .tokens = {"▁", "▁▁", "▁▁▁▁"},
                             .kinds = std::vector(3, TokenKind::normal),
                             .merges = {"▁ ▁", "▁▁ ▁▁"}});
  constexpr size_t size = 1 << 20;
  CHECK(tokenizer.encode(std::string(size, ' '), SpecialTokens::parse) == Tokens(size / 4, 2));
}

TEST_CASE("a faulty vocabulary is refused") {
  Vocabulary vocabulary = small_vocabulary();
  std::string expected;
  SUBCASE("pre-tokenizer") {
    vocabulary.pre_tokenizer = "falcon";
    expected = "\"falcon\" is not supported; the supported ones are gpt-2, smollm, ";
  }
  SUBCASE("kinds") {
    vocabulary.kinds.pop_back();
    expected = "11 tokens but 10 token types";
  }
  SUBCASE("scores") {
    vocabulary.algorithm = TokenizerAlgorithm::sentencepiece;
    expected = "11 tokens but 0 scores";
  }
  SUBCASE("merges") {
    vocabulary.merges[2] = "ab";
    expected = "merge 2";
  }
  SUBCASE("BOS") {
    vocabulary.bos = -3;
    expected = "names -3";
  }
  CHECK_THROWS_WITH_AS(Tokenizer{vocabulary}, doctest::Contains(expected.c_str()), ModelError);
}

}  // namespace bramble
