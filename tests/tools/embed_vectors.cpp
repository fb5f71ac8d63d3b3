// embed_vectors MODEL INPUTS_FILE OUT_FILE [key=value...] writes f32 [inputs][size], and prints JSON with the
// passages' tokens and what the model's files ask for. The inputs are a JSON list of texts, lists of ids and
// {"query", "document"} pairs.
// Keys: threads, quantize, ranks and batch (of a decoder), together (passages in one call), cut (0: not at
// all), dimensions, raw (1: no normalising or sigmoid), stop_after (batches, in a first try that is dropped).
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "engine/cluster/membership/worker_group.h"
#include "engine/embed/decoder_embedder.h"
#include "engine/embed/encoder_embedder.h"
#include "engine/kernels/dispatch.h"
#include "engine/sources/open_model.h"
#include "tests/cluster/worker_threads.h"

using namespace bramble;
using nlohmann::json;

namespace {

struct Options {
  std::map<std::string, std::string> values{{"threads", "1"},    {"quantize", ""},       {"ranks", "1"},
                                            {"batch", "0"},      {"together", "100000"}, {"cut", "100000"},
                                            {"dimensions", "0"}, {"raw", "0"},           {"stop_after", "0"}};

  size_t operator[](const std::string& key) const { return std::stoul(values.at(key)); }
};

int64_t resident_bytes() {
  int64_t size = 0, resident = 0, shared = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> shared;
  return (resident - shared) * sysconf(_SC_PAGESIZE);
}

std::vector<Passage> make_passages(const PassageMaker& maker, const json& inputs, size_t most) {
  std::vector<Passage> passages;
  for (const json& input : inputs) {
    passages.push_back(input.is_string() ? maker.from_text(input.get<std::string>())
                       : input.is_array()
                           ? maker.from_tokens(input.get<std::vector<Token>>())
                           : maker.from_pair(maker.from_text(input.at("query").get<std::string>()),
                                             input.at("document").get<std::string>()));
    if (most > 0) maker.cut(passages.back(), std::min(most, maker.max_tokens()));
  }
  return passages;
}

void write_vectors(const ModelDescription& model, Embedder& embedder, std::span<const Passage> passages,
                   const Options& options, std::ostream& out, json& report) {
  if (size_t left = options["stop_after"]; left > 0) {
    report["stopped"] = !embedder.embed(passages, [&] { return left-- > 0; });
  }
  const bool is_raw = options["raw"] != 0;
  const size_t size = output_size(model);
  const auto start = std::chrono::steady_clock::now();
  while (!passages.empty()) {
    const size_t count = std::min(passages.size(), options["together"]);
    const std::vector<float> results = embedder.embed(passages.first(count), {}).value();
    for (size_t i = 0; i < count; ++i) {
      const std::vector<float> finished =
          kind_of(model) == ModelKind::reranker
              ? std::vector{is_raw ? results[i] : finish_score(results[i], score_activation(model))}
              : finish_vector({&results[i * size], size}, options["dimensions"],
                              !is_raw && normalizes_vectors(model));
      out.write(reinterpret_cast<const char*>(finished.data()),
                static_cast<std::streamsize>(finished.size() * sizeof(float)));
    }
    passages = passages.subspan(count);
  }
  report["seconds"] = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

json embed(const std::vector<std::string>& arguments, const Options& options) {
  ModelDescription model = open_model({.model = arguments.at(0)});
  const std::map<std::string, WeightType> types{
      {"f16", WeightType::f16}, {"q8_0", WeightType::q8_0}, {"q4_0", WeightType::q4_0}};
  if (const std::string& type = options.values.at("quantize"); !type.empty()) {
    quantize_on_read(model, types.at(type));
  }
  if (kind_of(model) == ModelKind::chat) throw std::invalid_argument("this is a chat model");
  const PassageMaker maker(model);
  const std::vector<Passage> passages =
      make_passages(maker, json::parse(std::ifstream(arguments.at(1))), options["cut"]);
  json report{{"kernels", kernel_set_name(default_kernel_set())},
              {"kind", kind_of(model) == ModelKind::reranker ? "reranker" : "embedding"},
              {"max_tokens", maker.max_tokens()}};
  for (const Passage& passage : passages) report["tokens"].push_back(passage.tokens);
  std::ofstream out(arguments.at(2), std::ios::binary);

  if (is_encoder(model)) {
    const Compute compute(options["threads"], nullptr);
    const int64_t before = resident_bytes();
    std::unique_ptr<Embedder> embedder = load_encoder(model, compute, {}, {});
    write_vectors(model, *embedder, passages, options, out, report);
    report["memory"] = {{"told", encoder_memory(model)}, {"loaded", resident_bytes() - before}};
    embedder.reset();
    report["memory"]["left"] = resident_bytes() - before;
    return report;
  }
  const WorkerThreads workers(options["ranks"] - 1, options["threads"]);
  WorkerGroup group(GroupOptions{workers.addresses, options["threads"]});
  Deployment deployment(group, model, {maker.max_tokens(), options["batch"]});
  deployment.bring_up();
  write_vectors(model, *make_decoder_embedder(model, deployment), passages, options, out, report);
  return report;
}

}  // namespace

int main(int argc, char** argv) try {
  spdlog::set_default_logger(spdlog::stderr_color_mt("embed_vectors"));
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  Options options;
  for (size_t i = 3; i < arguments.size(); ++i) {
    const size_t equals = arguments[i].find('=');
    options.values.at(arguments[i].substr(0, equals)) = arguments[i].substr(equals + 1);
  }
  std::cout << embed(arguments, options) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
