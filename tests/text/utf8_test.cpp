#include "engine/text/utf8.h"

#include <doctest/doctest.h>

#include <random>

namespace bramble {

TEST_CASE("repair gives one replacement for each maximal faulty part") {
  // The example in section 3.9 of the Unicode standard.
  CHECK(repair_utf8("\x61\xF1\x80\x80\xE1\x80\xC2\x62\x80\x63\x80\xBF\x64") ==
        "a\uFFFD\uFFFD\uFFFDb\uFFFDc\uFFFD\uFFFDd");
  CHECK(repair_utf8("\xC0\xAF") == "\uFFFD\uFFFD");                      // overlong
  CHECK(repair_utf8("\xED\xA0\x80") == "\uFFFD\uFFFD\uFFFD");            // a surrogate
  CHECK(repair_utf8("\xF4\x90\x80\x80") == "\uFFFD\uFFFD\uFFFD\uFFFD");  // past U+10FFFF
  CHECK(repair_utf8("é日🦙\xF0\x9F") == "é日🦙\uFFFD");
  CHECK(is_valid_utf8("é日🦙\U0010FFFF"));
  CHECK(valid_utf8_prefix("é\xE6\x97") == 2);
}

TEST_CASE("a character is incomplete only if its bytes so far are in range") {
  // The edges of table 3-7 in the Unicode standard.
  for (const char* start : {"\xC2", "\xE0", "\xE0\xA0", "\xED\x9F", "\xF0", "\xF0\x90\x80", "\xF4\x8F"}) {
    CHECK(read_utf8(start, 0).state == Utf8Character::State::incomplete);
  }
  for (const char* start : {"\x80", "\xC1", "\xE0\x9F", "\xED\xA0", "\xF0\x8F", "\xF4\x90", "\xF5"}) {
    CHECK(read_utf8(start, 0).state == Utf8Character::State::invalid);
  }
}

TEST_CASE("a code that is no character is written as a replacement") {
  std::string text;
  for (const char32_t code : {0xD7FFU, 0xD800U, 0xDFFFU, 0x10FFFFU, 0x110000U, 0xFFFFFFFFU}) {
    append_utf8(text, code);
  }
  CHECK(text == "\uD7FF\uFFFD\uFFFD\U0010FFFF\uFFFD\uFFFD");
}

TEST_CASE("the decoder holds back only what may still become a character") {
  Utf8Decoder decoder;
  CHECK(decoder.push("a\xF0\x9F") == "a");
  CHECK(decoder.push("\xA6\x99\xFF") == "🦙\uFFFD");
  CHECK(decoder.finish().empty());
}

TEST_CASE("the decoder gives the same text however the bytes are cut") {
  const std::string alphabet = "a\x80\x90\xA0\xBF\xC2\xE0\xE6\xED\xF0\xF4\xFF";
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    Utf8Decoder decoder;
    std::string bytes;
    std::string text;
    for (int part = 0; part < 6; ++part) {
      std::string chunk(random() % 4, ' ');
      for (char& byte : chunk) byte = alphabet[random() % alphabet.size()];
      const std::string decoded = decoder.push(chunk);
      REQUIRE(is_valid_utf8(decoded));
      bytes += chunk;
      text += decoded;
    }
    REQUIRE(text + decoder.finish() == repair_utf8(bytes));
  }
}

}  // namespace bramble
