#include <doctest/doctest.h>

#include "engine/sources/hub/name.h"

namespace bramble::hub {
namespace {

TEST_CASE("only OWNER/NAME[:QUANT] is a name on the hub") {
  CHECK(parse_name("hf.co/Qwen/Qwen3-0.6B-GGUF:q8_0")->repository() == "Qwen/Qwen3-0.6B-GGUF");
  CHECK(parse_name("a/b:q8_0")->quant == "Q8_0");
  for (const char* text :
       {"", "a", "/a", "a/", "./a", "../a", "a/..", "a/b/c", "a/b:", "a/b:../c", "a b/c"}) {
    CHECK_FALSE(parse_name(text).has_value());
  }
}

TEST_CASE("a quantisation picks its own file") {
  const auto choose = [](const char* quant) {
    return choose_gguf({"a", "m", quant},
                       {"mmproj-F16.gguf", "m-BF16.gguf", "m-Q4_0_4_4.gguf", "m.q4_0.gguf", "m-Q4_K_M.gguf",
                        "Q8_0/m-00002-of-00002.gguf", "Q8_0/m-00001-of-00002.gguf", "README.md"})
        .value_or("none");
  };
  CHECK(choose("") == "m-Q4_K_M.gguf");
  CHECK(choose("Q4_0") == "m.q4_0.gguf");
  CHECK(choose("Q8_0") == "Q8_0/m-00001-of-00002.gguf");
  CHECK(choose("F16") == "none");
  CHECK(choose("Q4_K") == "none");
}

}  // namespace
}  // namespace bramble::hub
