// Everything a user can set. table.cpp gives each its name, its help and its range.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "engine/cluster/gpu_choice.h"
#include "engine/engine.h"
#include "engine/generate/request.h"
#include "engine/kernels/weight_type.h"
#include "net/address.h"
#include "server/settings/command.h"

namespace bramble {

// A mistake in the command line, the environment or the config file.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

constexpr uint16_t default_api_port = 8080;
// Of nodes that are described or emulated. The one published round trip between two Pi 5s is 0.226 ms.
constexpr std::string_view usual_link = "1gbit,125us";

struct BenchSettings {
  std::vector<size_t> prompt_tokens{512};
  size_t decode_tokens = 64;
  std::vector<size_t> step_tokens{1};
  std::vector<size_t> depths{0};
  size_t repetitions = 3;
};

struct Settings {
  std::string model;
  std::vector<std::string> other_models;
  std::string shape;
  std::filesystem::path tokenizer;
  std::optional<WeightType> quantize;
  std::filesystem::path chat_template_file;
  size_t max_seq_len = 0;  // 0, here and in the next two: chosen for the machine and the model
  size_t batch_size = 0;
  size_t nthreads = 0;
  GpuChoice gpu;
  bool speculate = true;
  std::string draft_model;

  std::vector<net::Address> workers;
  size_t local_workers = 0;
  bool discover = false;
  std::vector<double> shares;
  SplitMode split = SplitMode::automatic;
  KvType kv_type = KvType::f16;
  std::chrono::milliseconds worker_wait = default_worker_wait;
  std::chrono::milliseconds drain_time = std::chrono::seconds(30);
  net::ClusterKey cluster_key;
  bool insecure = false;
  uint64_t shard_cache_bytes = 20'000'000'000;
  net::LinkSpeed link;
  size_t emulated_nodes = 0;
  std::vector<NodeFacts> described_nodes;
  net::Address listen{"127.0.0.1", default_api_port};
  size_t max_queue = default_queue_depth;
  std::optional<uint64_t> prefix_cache_bytes;  // per node; none: chosen to fit, 0: off
  uint64_t prefix_disk_bytes = 0;
  std::string api_key;  // empty: none is needed
  std::vector<std::string> cors_origins;
  std::vector<std::string> allowed_hosts;

  std::string url;  // of a running server, with no slash at the end; empty for none
  bool checks_worker = false;

  std::optional<std::string> prompt;
  std::filesystem::path prompt_file;
  bool chat = false;
  std::optional<size_t> steps;
  std::optional<size_t> max_tokens;
  SamplingAdvice sampling;  // in place of the model's own
  std::optional<uint64_t> seed;
  bool ignore_eos = false;
  std::string system;
  std::string reasoning_effort;  // empty: the server's default
  bool no_history = false;

  BenchSettings bench;
  std::optional<size_t> chunks;
  std::filesystem::path output;
  bool json = false;
  // Only from the command line, so that a variable or a config file never chooses what is deleted.
  std::vector<std::string> models_to_remove;

  std::filesystem::path cache_dir;
  std::string log_level = "info";
};

// What a command line asks for.
struct Invocation {
  std::string answer;  // the help or the version; unless empty, printing it is all there is to do
  Command command = Command::serve;
  Settings settings;
  std::vector<std::string> warnings;
};

using Environment = std::map<std::string, std::string>;

Environment process_environment();

// Takes each setting from a flag, else from BRAMBLE_*, else from the config file, else its default.
// `arguments` lacks the program's name. Throws UsageError, naming the source of the mistake.
Invocation read_invocation(const std::vector<std::string>& arguments, const Environment& environment);

}  // namespace bramble
