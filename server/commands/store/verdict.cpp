#include "server/commands/store/verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/cpu/machine.h"
#include "engine/embed/encoder_embedder.h"
#include "engine/embed/model_kind.h"
#include "engine/formats/hugging_face/folder.h"
#include "engine/io/file.h"
#include "engine/model/weights.h"
#include "engine/sources/open_model.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "server/commands/process/byte_count.h"

namespace bramble {
namespace {

// A message is "PATH: CAUSE: DETAILS; REMEDY", and a table has room for the cause.
std::string cause_in(std::string message) {
  constexpr size_t longest_cause = 90;
  for (size_t colon = 0; (colon = message.find(": ")) != std::string::npos && message.find('/') < colon;) {
    if (message.find(" /") < message.find('/')) break;  // a path within a sentence
    message.erase(0, colon + 2);
  }
  message.resize(std::min({message.size(), message.find(": "), message.find("; ")}));
  if (const size_t path = message.find(" /"); path != std::string::npos) {
    message.erase(path, message.find(' ', path + 1) - path);
  }
  return message.size() > longest_cause ? message.substr(0, longest_cause) + "..." : message;
}

// The readers throw one type of error, so only its words tell the kinds apart.
ModelVerdict verdict_on_error(const std::string& error) {
  const auto says = [&](const char* words) { return error.find(words) != std::string::npos; };
  if (says("Permission denied")) return {"unreadable", "no: " + error, error};
  if (says("not supported") || says("has pulled no GGUF") || says("found a LoRA adapter")) {
    return {"unsupported", "no: " + cause_in(error), error};
  }
  return {"damaged", fmt::format("no: damaged ({})", cause_in(error)), error};
}

ModelVerdict verdict_on_size(const ModelDescription& model) {
  const uint64_t needed =
      is_encoder(model) ? encoder_memory(model) : Weights::bytes_needed(config_of(model), Slice());
  const uint64_t memory = total_memory();
  ModelVerdict verdict{
      .status = "ready", .answer = "yes", .kind = to_string(kind_of(model)), .weight_bytes = needed};
  if (needed <= memory) return verdict;

  const bool can_shrink = !is_quantized(model.tensors.at(typical_matrix(model.spec).id).type);
  const char* remedy = can_shrink ? "with workers or --quantize" : "with workers";
  verdict.status = is_encoder(model) ? "too_large" : "needs_workers";  // an encoder runs whole on the root
  verdict.answer =
      fmt::format("{}: its weights take {}, and this machine has {}", is_encoder(model) ? "no" : remedy,
                  byte_count(static_cast<double>(needed)), byte_count(static_cast<double>(memory)));
  return verdict;
}

// A download stops early for a model that cannot run, and resuming it would not help.
ModelVerdict verdict_on_unfinished(const hub::CachedModel& model) {
  ModelVerdict unfinished{"unfinished", "no: unfinished download; `bramble pull` resumes it"};
  try {
    if (model.path.empty()) return unfinished;
    unfinished.kind = to_string(kind_of(read_hf_settings(model.path)));
    if (const auto file = model.path / "tokenizer.json"; is_file(file)) read_hf_vocabulary(file);
  } catch (const std::exception& error) {
    ModelVerdict refusal = verdict_on_error(error.what());
    if (refusal.status == "unsupported") return refusal;
  }
  return unfinished;
}

}  // namespace

ModelVerdict judge_local_model(const std::string& model) {
  try {
    const ModelDescription description = open_model({.model = model});
    const Tokenizer tokenizer(description.vocabulary);  // which alone knows the pre-tokenizers
    return verdict_on_size(description);
  } catch (const std::exception& error) {
    return verdict_on_error(error.what());
  }
}

ModelVerdict judge_download(const hub::CachedModel& model) {
  using State = hub::CachedModel::State;
  if (model.state == State::unfinished) return verdict_on_unfinished(model);
  if (model.state == State::tokenizer_only) return {"tokenizer_only", "no: only its tokenizer was fetched"};
  if (model.state == State::damaged) return verdict_on_error(model.fault);

  ModelVerdict verdict = judge_local_model(model.path.string());
  // The vocabulary is read last, so the rest of such a model is sound.
  if (verdict.error.ends_with("give its .t file to --tokenizer") ||
      (verdict.error.starts_with((model.path / "tokenizer.json").string()) &&
       is_absent(model.path / "tokenizer.json"))) {
    return {"needs_tokenizer", "with --tokenizer", verdict.error};
  }
  return verdict;
}

}  // namespace bramble
