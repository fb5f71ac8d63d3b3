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

TEST_CASE("a link names a revision and a folder or a file, and never a path outside") {
  const Name part =
      *parse_name("https://huggingface.co/a/b/blob/refs%2Fpr%2F3/Q8/m%20x-00002-of-00002.gguf?x#y");
  CHECK(part.repository() == "a/b");
  CHECK(part.revision == "refs/pr/3");
  CHECK(part.file == "Q8/m x-00001-of-00002.gguf");
  CHECK(parse_name("hf.co/a/b/tree/refs/pr/3/Q8/")->folder == "Q8/");
  for (const char* text : {"hf.co/a", "hf.co/datasets/a/b", "hf.co/a/b/tree", "hf.co/a/b/tree/%2E%2E",
                           "hf.co/a/b/blob/main/%2E%2E/m.gguf", "hf.co/a/b/blob/main//m.gguf",
                           "hf.co/a/b/blob/main/m%00.gguf", "a/b/tree/main", "https://hf.co.example/a/b"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_name(text).has_value());
  }
}

TEST_CASE("a model may have a companion's word in its own name") {
  const Name name{"a", "m", "Q4_0"};
  CHECK(choose_gguf(name, {"m-imatrix-Q4_0.gguf", "imatrix.gguf", "mtp-Q4_0.gguf"}) == "m-imatrix-Q4_0.gguf");
  CHECK(choose_gguf(name, {"m-MTP-Q4_0.gguf", "m-Q8_0.gguf"}) == "m-MTP-Q4_0.gguf");
  CHECK_FALSE(choose_gguf(name, {"m-DFlash-Q4_0.gguf", "m-Q8_0.gguf"}).has_value());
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
