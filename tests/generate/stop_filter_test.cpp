#include "engine/generate/stop_filter.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

namespace bramble {
namespace {

using Strings = std::vector<std::string>;

std::string drain(StopFilter& filter) {
  std::string text;
  while (const std::optional<ReplyToken> step = filter.pop()) text += step->text.content;
  return text;
}

// Reads one byte at a time, and stops at the longest stop string that ends there.
std::string cut_by_reference(const std::string& text, Strings stops) {
  std::ranges::sort(stops, std::greater(), [](const std::string& stop) { return stop.size(); });
  for (size_t end = 1; end <= text.size(); ++end) {
    for (const std::string& stop : stops) {
      if (text.substr(0, end).ends_with(stop)) return text.substr(0, end - stop.size());
    }
  }
  return text;
}

TEST_CASE("a partial match is held back until it fails") {
  StopFilter filter({"STOP"});
  CHECK_FALSE(filter.push({.text = {.content = "go "}}));
  CHECK(drain(filter) == "go ");
  CHECK_FALSE(filter.push({.text = {.content = "ST"}}));
  CHECK(drain(filter).empty());
  CHECK_FALSE(filter.push({.text = {.content = "AY"}}));
  CHECK(drain(filter) == "STAY");
}

TEST_CASE("a match drops its own tokens and trims the one it begins in") {
  StopFilter filter({"STOP"});
  CHECK_FALSE(filter.push({.token = 1, .text = {.content = "a S"}}));
  CHECK_FALSE(filter.push({.token = 2, .text = {.content = "TO"}}));
  CHECK(filter.push({.token = 3, .text = {.content = "P more"}}));
  const std::optional<ReplyToken> step = filter.pop();
  REQUIRE(step);
  CHECK(step->token == 1);
  CHECK(step->text.content == "a ");
  CHECK_FALSE(filter.pop());
}

TEST_CASE("the text is the same however it is cut into tokens") {
  std::mt19937 random(1);
  const auto letters = [&](size_t size) {
    std::string text(size, ' ');
    for (char& letter : text) letter = "abc"[random() % 3];
    return text;
  };
  for (int trial = 0; trial < 2000; ++trial) {
    const std::string text = letters(24);
    const Strings stops{letters(2 + random() % 4), letters(3 + random() % 3)};
    StopFilter filter(stops);
    std::string shown;
    bool stopped = false;
    for (size_t offset = 0; offset < text.size() && !stopped;) {
      const size_t size = random() % 7;
      stopped = filter.push({.text = {.content = text.substr(offset, size)}});
      shown += drain(filter);
      offset += size;
    }
    filter.flush();
    REQUIRE(shown + drain(filter) == cut_by_reference(text, stops));
  }
}

}  // namespace
}  // namespace bramble
