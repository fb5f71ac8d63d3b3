// Prints what a model source yields as JSON, with a SHA-256 of each tensor's values as F32.
// usage: sources_describe CACHE_DIR MODEL [TOKENIZER]
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <array>
#include <cstdio>

#include "engine/sources/open_model.h"
#include "engine/spec/family.h"

namespace {

using namespace bramble;

std::string hash(const void* bytes, size_t size) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(static_cast<const unsigned char*>(bytes), size, digest.data());
  return fmt::format("\"{:02x}\"", fmt::join(digest, ""));
}

std::string hash_lines(const std::vector<std::string>& lines) {
  const std::string text = fmt::format("{}", fmt::join(lines, "\n"));
  return hash(text.data(), text.size());
}

void print_vocabulary(const Vocabulary& vocabulary) {
  fmt::print(R"("vocabulary": {{"size": {}, "tokens": {}, "merges": {}, "template": {}, "pre": "{}", )",
             vocabulary.tokens.size(), hash_lines(vocabulary.tokens), hash_lines(vocabulary.merges),
             hash_lines({vocabulary.chat_template}), vocabulary.pre_tokenizer);
  fmt::print(R"("bos": {}, "eos": {}, "ends": {}, "add_bos": {}}}, )", vocabulary.bos.value_or(-1),
             vocabulary.eos.value_or(-1), vocabulary.end_tokens, vocabulary.add_bos);
}

void print_model(const ModelDescription& model) {
  const ModelSpec& spec = model.spec;
  const RopeSpec& rope = spec.ropes[0];
  fmt::print(R"({{"name": "{}", "architecture": "{}", "context": {}, "epsilon": {}, "experts_used": {}, )",
             model.name, model.keys.architecture, spec.trained_context, spec.norm_epsilon,
             typical_matrix(spec).experts_used);
  fmt::print(R"("rope": {{"pairs": "{}", "frequencies": {}, "magnitude": {}}}, )",
             rope.pairs == RopePairs::halves ? "halves" : "adjacent", rope_frequencies(rope),
             rope_magnitude(rope));
  print_vocabulary(model.vocabulary);
  std::vector<std::string> entries;
  const std::vector<TensorSpec> table = tensors_of(spec);
  const TensorNames names({}, table, Naming::transformers);
  for (const TensorSpec& entry : table) {
    Tensor tensor = model.tensors.at(entry.id);
    tensor.type = WeightType::f32;
    std::vector<std::byte> values(file_bytes(tensor.type, tensor.shape.rows * tensor.shape.columns));
    tensor.read_rows(0, tensor.shape.rows, values.data());
    entries.push_back(
        fmt::format("\"{}\": {}", names.places_of(entry)[0].name, hash(values.data(), values.size())));
  }
  fmt::print("\"tensors\": {{{}}}}}\n", fmt::join(entries, ", "));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  try {
    print_model(open_model({.model = argv[2], .tokenizer = argc > 3 ? argv[3] : "", .cache_dir = argv[1]}));
    return 0;
  } catch (const ModelError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
