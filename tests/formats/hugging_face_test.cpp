#include <fmt/format.h>

#include "engine/formats/hugging_face/safetensors.h"
#include "engine/formats/hugging_face/tokenizer.h"
#include "tests/formats/refusal.h"

namespace bramble {
namespace {

std::string safetensors(const std::string& header) {
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header;
}

TEST_CASE("JSON is read strictly") {
  const CheckedJson json =
      CheckedJson::parse("\xEF\xBB\xBF{\"a\": {\"b\": -1, \"c\": 1.5, \"d\": null}}\r\n");
  CHECK(json["a"]["d"].count(7) == 7);
  CHECK(json["x"]["y"].is_null());
  check_refusal([&] { json["a"]["b"].count(); }, "expected a whole number for 'a.b', found '-1'");
  check_refusal([&] { json["a"]["c"].count(); }, "found '1.5'");
  check_refusal([] { CheckedJson::parse(std::string(100000, '[')); }, "more than 64 levels");
  check_refusal([] { CheckedJson::parse("{\"a\": 1e999}"); }, "number overflow parsing '1e999' (byte 11)");
  check_refusal([] { CheckedJson::parse("<!DOCTYPE html>"); }, "starts with '<!DOCTYPE html>'");
}

TEST_CASE("a sink takes the entries under its own name alone") {
  std::string taken;
  const CheckedJson::Sink sink = [&](const std::string& key, const CheckedJson& value) {
    taken += key + "=" + value.dump() + " ";
  };
  const CheckedJson rest = CheckedJson::parse(
      R"({"z": {"b": [0]}, "a": {"b": {"y": 1, "x": {"b": [2]}}, "bb": [3], "c": [4, [5]]}})",
      {{"a.b", sink}, {"a.c", sink}});
  CHECK(taken == R"(y=1 x={"b":[2]} =4 =[5] )");
  CHECK(rest.dump() == R"({"z":{"b":[0]},"a":{"b":{},"bb":[3],"c":[]}})");
}

TEST_CASE("a file's object may have more keys than a request's, as the index of a large model does") {
  std::string text = R"({"0": 7)";
  for (int key = 0; key < 100000; ++key) text += fmt::format(R"(, "{0}": {0})", key);
  const auto members = CheckedJson::parse(text + "}").members();
  REQUIRE(members.size() == 100000);
  CHECK(members[0].second.count() == 0);
  CHECK(members[10].first == "10");
}

TEST_CASE("a safetensors header is checked") {
  const std::string valid = safetensors(
      R"({"__metadata__": {}, "w": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [4, 16]}})");
  const NamedTensor tensor = parse_safetensors(valid).at("w");
  CHECK(tensor.type == WeightType::bf16);
  CHECK(tensor.offset == 4);
  CHECK(count_refusals_of_damage(valid, parse_safetensors) > 100);
  const auto check = [](const char* header, const char* words) {
    check_refusal([&] { parse_safetensors(safetensors(header)); }, words);
  };
  check(R"({"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 4]}})", "expected 8 bytes");
  check(R"({"w": {"dtype": "F8_E4M3", "shape": [2], "data_offsets": [0, 2]}})", "'F8_E4M3'");
  check_refusal([] { safetensors_shards(CheckedJson::parse(R"({"weight_map": {"w": "../x"}})")); },
                "outside");
}

TEST_CASE("a SentencePiece tokenizer.json gets scores from its merges") {
  const Vocabulary vocabulary = parse_tokenizer_json(R"({
    "added_tokens": [{"id": 0, "content": "<unk>", "special": true}, {"id": 1, "content": "<s>", "special": true},
                     {"id": 8, "content": "<think>"}, {"id": 9, "content": "<｜User｜>"}],
    "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false},
    "post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}]},
    "model": {"type": "BPE", "byte_fallback": true, "unk_token": "<unk>", "merges": [["▁", "a"], "a a"],
              "vocab": {"<unk>": 0, "<s>": 1, "<0x0A>": 2, "aa": 3, "▁a": 4, "a": 5, "▁": 6}}})");
  using enum TokenKind;
  CHECK(vocabulary.algorithm == TokenizerAlgorithm::sentencepiece);
  CHECK(vocabulary.kinds ==
        std::vector{unknown, control, byte, normal, normal, normal, normal, unused, user_defined, control});
  CHECK(vocabulary.scores[4] > vocabulary.scores[3]);
  CHECK(vocabulary.bos == 1);
  CHECK(vocabulary.add_bos);
  CHECK(vocabulary.space_prefix == SpacePrefix::first);
}

TEST_CASE("an unknown tokenizer pipeline is refused by name") {
  const auto check = [](const char* pipeline, const char* model, const char* words) {
    check_refusal([&] { parse_tokenizer_json(fmt::format(R"({{{}, "model": {}}})", pipeline, model)); },
                  words);
  };
  const char* bpe = R"({"type": "BPE", "vocab": {"a": 0}, "merges": []})";
  const char* gpt2 = R"("pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false})";
  check(R"("pre_tokenizer": {"type": "Whitespace"})", bpe, "'Whitespace' is not supported; supported: gpt-2");
  check(R"("pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": true})", bpe, "prefix");
  check(gpt2, R"({"type": "Unigram", "vocab": [["a", 0.0]]})", "'Unigram'");
  check(gpt2, R"({"type": "BPE", "vocab": {"a": 99999999999}})", "expected an id below");
}

}  // namespace
}  // namespace bramble
