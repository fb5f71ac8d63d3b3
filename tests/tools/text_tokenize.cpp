// Tokenizes for the Python tests: text_tokenize VOCABULARY parse|text. Reads one text a line, in hex;
// writes for each a line with the decoded tokens in hex, a colon, and the ids.
#include <fmt/format.h>

#include <iostream>

#include "engine/sources/open_model.h"
#include "engine/text/tokenizer/tokenizer.h"

int main(int argc, char** argv) try {
  using namespace bramble;
  if (argc != 3) throw std::invalid_argument("usage: text_tokenize VOCABULARY parse|text");
  const Tokenizer tokenizer(open_vocabulary({.model = argv[1]}));
  const auto special = std::string_view(argv[2]) == "parse" ? SpecialTokens::parse : SpecialTokens::as_text;
  for (std::string line; std::getline(std::cin, line);) {
    std::string text;
    for (size_t i = 0; i < line.size(); i += 2) {
      text += static_cast<char>(std::stoi(line.substr(i, 2), nullptr, 16));
    }
    const std::vector<Token> tokens = tokenizer.encode(text, special);
    std::string answer;
    for (const char byte : tokenizer.decode(tokens)) {
      answer += fmt::format("{:02x}", static_cast<uint8_t>(byte));
    }
    answer += ':';
    for (const Token token : tokens) answer += fmt::format(" {}", token);
    std::cout << answer << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
