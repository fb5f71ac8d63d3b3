// Files go through open_model, as a user's would. Inputs hold only headers: zeros stand in for the weights.
#include <array>
#include <vector>

#include "engine/formats/llamafile.h"
#include "engine/model/config.h"
#include "engine/sources/ollama/model.h"
#include "engine/sources/open_model.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "tests/fuzz/scratch_folder.h"
#include "tests/fuzz/targets.h"

namespace bramble::fuzz {
namespace {

constexpr uint64_t room_for_weights = 1 << 20;

void use_vocabulary(const Vocabulary& vocabulary, std::string_view text) {
  const Tokenizer tokenizer(vocabulary);
  for (const SpecialTokens special : {SpecialTokens::as_text, SpecialTokens::parse}) {
    std::vector<Token> tokens = tokenizer.encode(text, special);
    tokenizer.add_bos(tokens);
    for (const Token token : tokens) {
      expect(static_cast<size_t>(token) < tokenizer.size(), "each token is in the vocabulary");
    }
    tokenizer.decode(tokens);
  }
}

constexpr std::string_view sample_text = "<|im_start|>the 1234 caf\xC3\xA9s\r\n\xFF";

bool use_model(const ModelSource& source) try {
  const ModelDescription model = open_model(source);
  ModelConfig config = config_of(model);
  config.context = config.batch_size = 1;
  validate(config);  // or a worker would refuse what its root has accepted
  std::vector<std::byte> row;
  for (const TensorSpec& entry : tensors_of(model.spec)) {
    const Tensor& tensor = model.tensors.at(entry.id);
    expect(tensor.shape == entry.shape, "each tensor has the shape that the table gives");
    row.resize(file_bytes(tensor.type, tensor.shape.columns));
    tensor.read_rows(tensor.shape.rows - 1, 1, row.data());
  }
  expect(model.vocabulary.tokens.size() <= model.spec.vocab_size, "each token has an embedding");
  use_vocabulary(model.vocabulary, sample_text);
  return true;
} catch (const ModelError&) {
  return false;
}

}  // namespace

bool gguf(std::string_view input) {
  const ScratchFolder folder;
  return use_model({.model = folder.write("model.gguf", input, room_for_weights)});
}

// The parts are the files of a Hugging Face folder, in this order. An empty one is missing.
bool safetensors(std::string_view input) {
  const ScratchFolder folder;
  for (const std::string_view name :
       {"config.json", "model.safetensors", "model.safetensors.index.json", "generation_config.json",
        "tokenizer_config.json", "tokenizer.json", "modules.json", "1_Pooling/config.json",
        "sentence_bert_config.json", "config_sentence_transformers.json", "chat_template.jinja"}) {
    const std::string_view part = take_part(input);
    if (part.empty()) continue;
    const uint64_t size = part.size();
    if (!name.ends_with(".safetensors")) {
      folder.write(name, part);
    } else {
      folder.write(name, std::string(reinterpret_cast<const char*>(&size), sizeof size).append(part),
                   room_for_weights);
    }
  }
  return use_model({.model = folder.path()});
}

// Three bytes give the size of the .m file and one that of its header; then come that header and the .t file.
bool dllama(std::string_view input) {
  uint64_t size = 0;
  for (int byte = 0; byte < 3; ++byte) size = size << 8 | take_byte(input);
  const size_t header_size = take_byte(input);
  const std::string_view header = input.substr(0, header_size);
  const ScratchFolder folder;
  return use_model({.model = folder.write("model.m", header, size - std::min<uint64_t>(size, header.size())),
                    .tokenizer = folder.write("model.t", input.substr(header.size()))});
}

bool llamafile(std::string_view input) try {
  const auto read = [&](uint64_t offset, size_t most) {
    return std::string(input.substr(std::min<uint64_t>(offset, input.size()), most));
  };
  find_gguf_in_llamafile(input.size(), read);
  return true;
} catch (const std::invalid_argument&) {
  return false;
}

// The parts are a manifest in Ollama's store, and the blobs whose digests are all 0s, all 1s and all 2s.
bool manifest(std::string_view input) try {
  const ScratchFolder store;
  setenv("OLLAMA_MODELS", store.path().c_str(), 1);
  store.write("manifests/ollama.com/library/model/latest", take_part(input));
  for (const char digit : {'0', '1', '2'}) {
    store.write("blobs/sha256-" + std::string(64, digit), take_part(input));
  }
  for (const std::filesystem::path& part : ollama::find_model("model").parts) {
    expect(part.parent_path() == store.path() / "blobs", "a model's files lie in the store");
  }
  return true;
} catch (const ModelError&) {
  return false;
}

// A text, then a tokenizer.json, a .t file or a GGUF vocabulary.
bool tokenizer(std::string_view input) try {
  const std::string_view text = take_part(input);
  const ScratchFolder folder;
  use_vocabulary(open_vocabulary({.model = folder.write("tokenizer", input)}), text);
  return true;
} catch (const ModelError&) {
  return false;
}

}  // namespace bramble::fuzz
