#include "server/settings/table.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>

#include "server/settings/described_nodes.h"
#include "server/settings/settings.h"
#include "server/settings/values.h"

namespace bramble {
namespace {

using enum Command;
using Text = const std::string&;

constexpr CommandSet all{chat,     serve, worker, inference, bench,   plan,   perplexity,
                         tokenize, pull,  list,   rm,        convert, health, gpu};
constexpr CommandSet nodes{chat, serve, worker, inference, bench, plan, perplexity};
constexpr CommandSet computers{chat, serve, worker, inference, bench, plan, perplexity, gpu};
constexpr CommandSet model_runners{chat, serve, inference, bench, plan, perplexity, gpu};
constexpr CommandSet roots{chat, serve, inference, bench, plan, perplexity};

constexpr uint64_t max_count = std::numeric_limits<int32_t>::max();
constexpr uint64_t max_threads = 1024;
constexpr uint64_t max_local_workers = 63;
constexpr uint64_t max_queue_depth = 1024;

void ignore(Settings& /*settings*/, Text /*text*/) {}

void set_key(Settings& settings, net::ClusterKey key) {
  if (!key) return;
  if (settings.cluster_key && settings.cluster_key.text() != key.text()) {
    throw std::invalid_argument("this key differs from the one in --cluster-key-file; give only one of them");
  }
  settings.cluster_key = std::move(key);
}

void set_api_key(Settings& settings, std::string key) {
  if (!settings.api_key.empty() && settings.api_key != key) {
    throw std::invalid_argument("this key differs from the one in --api-key-file; give only one of them");
  }
  settings.api_key = std::move(key);
}

SplitMode parse_split(Text text) {
  const std::string mode = parse_choice(text, {"auto", "rows", "layers"});
  if (mode == "auto") return SplitMode::automatic;
  return mode == "rows" ? SplitMode::rows : SplitMode::layers;
}

constexpr auto table = std::to_array<Setting>({
    {"model", "MODEL",
     CommandSet{serve, inference, bench, plan, perplexity, tokenize, pull, convert, chat, gpu}, Origin::both,
     "A file, a folder, OWNER/NAME[:QUANT] or a link on Hugging Face, or ollama:NAME[:TAG]",
     [](Settings& s, Text text) { s.model = parse_path(text).string(); }},
    {"models", "MODEL...", CommandSet{serve}, Origin::bramble,
     "More models or folders of them, separated by commas; each loads when a request names it",
     [](Settings& s, Text text) { s.other_models = parse_paths(text); }},
    {"tokenizer", "FILE", CommandSet{serve, inference, bench, plan, perplexity, tokenize, convert, chat, gpu},
     Origin::both, "A tokenizer in place of the model's own; a .m model needs its .t",
     [](Settings& s, Text text) { s.tokenizer = parse_path(text); }},
    {"quantize", "TYPE", CommandSet{serve, inference, bench, plan, perplexity, convert, chat, gpu},
     Origin::bramble, "Turn float weights into q8_0, q4_0 or f16 (default: none)",
     [](Settings& s, Text text) { s.quantize = parse_quantization(text); }},
    {"output", "FILE", CommandSet{convert, keygen}, Origin::bramble, "The file to write",
     [](Settings& s, Text text) { s.output = parse_path(text); }},
    {"chat-template-file", "FILE", CommandSet{serve, inference, chat}, Origin::bramble,
     "A Jinja chat template in place of the model's own",
     [](Settings& s, Text text) { s.chat_template_file = parse_path(text); }},
    {"max-seq-len", "N", CommandSet{serve, inference, plan, perplexity, chat}, Origin::both,
     "The context in tokens (default: chosen to fit in memory; 512 for perplexity)",
     [](Settings& s, Text text) { s.max_seq_len = parse_integer(text, 0, max_count); }},
    {"batch-size", "N", model_runners, Origin::bramble,
     "Prompt tokens evaluated at once (default: suits the model)",
     [](Settings& s, Text text) { s.batch_size = parse_integer(text, 1, max_batch_size); }},
    {"kv-type", "TYPE", model_runners, Origin::bramble,
     "The KV cache: f16, or q8, which takes half the memory and is faster in long chats (default: f16)",
     [](Settings& s, Text text) {
       s.kv_type = parse_choice(text, {"f16", "q8"}) == "q8" ? KvType::q8 : KvType::f16;
     }},
    {"speculate", "MODE", CommandSet{serve, inference, chat, plan}, Origin::bramble,
     "auto guesses tokens ahead where that pays, with the same text; or off (default: auto)",
     [](Settings& s, Text text) { s.speculate = parse_choice(text, {"auto", "off"}) == "auto"; }},
    {"draft-model", "MODEL", CommandSet{serve, inference, chat, plan}, Origin::bramble,
     "A small model of the same vocabulary, run on the root, to guess with (default: none)",
     [](Settings& s, Text text) { s.draft_model = parse_path(text).string(); }},
    {"nthreads", "N", computers, Origin::both,
     "Compute threads per process (default: measured, up to one per physical core)",
     [](Settings& s, Text text) { s.nthreads = parse_integer(text, 1, max_threads); }},
    {"gpu", "WHICH", computers, Origin::bramble,
     "A GPU's number, as 'bramble gpu' lists them; auto takes one that is faster than the CPU (default: off)",
     [](Settings& s, Text text) { s.gpu = parse_gpu(text, s.gpu.memory_limit); }},
    {"gpu-memory", "SIZE", computers, Origin::bramble,
     "The most of its memory to use, such as 6gb (default: what is free)",
     [](Settings& s, Text text) { s.gpu.memory_limit = parse_size(text); }},

    {"workers", "HOST:PORT...", roots, Origin::both,
     "The workers, separated by spaces or commas; a name stands for all its addresses",
     [](Settings& s, Text text) { s.workers = parse_workers(text); }},
    {"local-workers", "N", roots, Origin::bramble, "Start N workers on this machine, sharing its cores",
     [](Settings& s, Text text) { s.local_workers = parse_integer(text, 0, max_local_workers); }},
    {"discover", "", roots, Origin::bramble, "Also use the LAN's workers that hold the cluster key",
     [](Settings& s, Text text) { s.discover = parse_switch(text); }},
    {"shares", "X...", roots, Origin::bramble,
     "Parts of the work: the root's, then each worker's (default: by measured speed)",
     [](Settings& s, Text text) { s.shares = parse_shares(text); }},
    {"split", "MODE", roots, Origin::bramble,
     "How nodes divide a model: by rows of each matrix, by layers, or auto (default: auto)",
     [](Settings& s, Text text) { s.split = parse_split(text); }},
    {"worker-wait", "SECONDS", CommandSet{serve, inference, chat}, Origin::bramble,
     "How long to wait for a missing worker before going on without it (default: 5)",
     [](Settings& s, Text text) { s.worker_wait = parse_seconds(text); }},
    {"drain-time", "SECONDS", CommandSet{serve, worker}, Origin::bramble,
     "How long accepted requests get to finish after SIGTERM (default: 30)",
     [](Settings& s, Text text) { s.drain_time = parse_seconds(text); }},
    {"cluster-key-file", "FILE", nodes, Origin::bramble,
     "A file with the key that all nodes share; see 'bramble keygen'",
     [](Settings& s, Text text) { set_key(s, read_key_file(text)); }},
    {"cluster-key", "KEY", nodes, Origin::bramble,
     "The key itself; best as a variable, since other users can see flags",
     [](Settings& s, Text text) { set_key(s, parse_key(text)); }},
    {"insecure", "", CommandSet{worker}, Origin::bramble, "Listen on the LAN without a cluster key",
     [](Settings& s, Text text) { s.insecure = parse_switch(text); }},
    {"shard-cache-size", "SIZE", CommandSet{worker}, Origin::bramble,
     "Disk space for weights kept between starts, such as 8gb, or off (default: 20gb)",
     [](Settings& s, Text text) { s.shard_cache_bytes = parse_size(text); }},
    {"link", "RATE,DELAY", CommandSet{bench, plan}, Origin::bramble,
     "A link such as 1gbit,125us (one way), which bench emulates and plan assumes",
     [](Settings& s, Text text) { s.link = net::parse_link_speed(text); }},
    {"emulate-nodes", "N", CommandSet{bench, plan}, Origin::bramble,
     "Emulate N nodes of one thread, each timed by its own CPU time, on --link or gigabit",
     [](Settings& s, Text text) { s.emulated_nodes = parse_integer(text, 1, max_local_workers + 1); }},
    {"nodes", "NODE...", CommandSet{plan}, Origin::bramble,
     "Plan for described machines, such as 4xpi5:8gb, pi4:4gb or 20gbs/150gmacs:16gb@200mbit/2ms",
     [](Settings& s, Text text) { s.described_nodes = parse_described_nodes(text); }},
    {"host", "HOST", CommandSet{serve, worker, health}, Origin::both,
     "The address to listen on, or to check; 0.0.0.0 opens it to the LAN (default: 127.0.0.1; all for a "
     "worker with a key)",
     [](Settings& s, Text text) { s.listen.host = parse_host(text); }},
    {"port", "PORT", CommandSet{serve, worker, health}, Origin::both,
     "The port; 0 picks a free one (default: 8080 for serve, 9999 for worker)",
     [](Settings& s, Text text) { s.listen.port = static_cast<uint16_t>(parse_integer(text, 0, 65535)); }},
    {"url", "URL", CommandSet{health, chat}, Origin::bramble,
     "A running server, such as http://pi1:8080, with or without /v1",
     [](Settings& s, Text text) { s.url = parse_url(text); }},
    {"worker", "", CommandSet{health}, Origin::bramble, "Check a worker, and not a server",
     [](Settings& s, Text text) { s.checks_worker = parse_switch(text); }},
    {"max-queue", "N", CommandSet{serve}, Origin::bramble,
     "Requests that may wait behind the running one (default: 16)",
     [](Settings& s, Text text) { s.max_queue = parse_integer(text, 0, max_queue_depth); }},
    {"prefix-cache-size", "SIZE", CommandSet{serve, chat}, Origin::bramble,
     "Memory per node for idle conversations, such as 512MB, or off (default: from free memory)",
     [](Settings& s, Text text) { s.prefix_cache_bytes = parse_size(text); }},
    {"prefix-cache-disk-size", "SIZE", CommandSet{serve, chat}, Origin::bramble,
     "Disk space on the root for prompts' state that outlasts a restart, such as 4gb (default: off)",
     [](Settings& s, Text text) { s.prefix_disk_bytes = parse_size(text); }},
    {"api-key-file", "FILE", CommandSet{serve, chat}, Origin::bramble,
     "A file with the API key, which a server requires and its clients send (default: none)",
     [](Settings& s, Text text) { set_api_key(s, read_api_key_file(text)); }},
    {"api-key", "KEY", CommandSet{serve, chat}, Origin::bramble,
     "That key itself; best as a variable, since other users can see flags",
     [](Settings& s, Text text) { set_api_key(s, parse_api_key(text)); }},
    {"cors-origins", "ORIGIN...", CommandSet{serve}, Origin::bramble,
     "Web pages that may use the API, such as http://localhost:3000, or * for all (default: none)",
     [](Settings& s, Text text) { s.cors_origins = parse_origins(text); }},
    {"allowed-hosts", "NAME...", CommandSet{serve}, Origin::bramble,
     "Public names by which browsers reach this server, such as llm.example.com or *.example.com",
     [](Settings& s, Text text) { s.allowed_hosts = parse_host_patterns(text); }},

    {"prompt", "TEXT", CommandSet{inference, perplexity, chat}, Origin::both,
     "The text, in place of a file or of typing it", [](Settings& s, Text text) { s.prompt = text; }},
    {"prompt-file", "FILE", CommandSet{inference}, Origin::bramble, "Read the prompt from a file; - is stdin",
     [](Settings& s, Text text) { s.prompt_file = parse_path(text); }},
    {"file", "FILE", CommandSet{perplexity}, Origin::bramble, "Read the text from a file; - is stdin",
     [](Settings& s, Text text) { s.prompt_file = parse_path(text); }},
    {"chunks", "N", CommandSet{perplexity}, Origin::bramble, "Score only the first N chunks",
     [](Settings& s, Text text) { s.chunks = parse_integer(text, 1, max_count); }},
    {"chat", "", CommandSet{inference}, Origin::bramble,
     "Send the prompt as a user's message, through the chat template",
     [](Settings& s, Text text) { s.chat = parse_switch(text); }},
    {"system", "TEXT", CommandSet{serve, chat}, Origin::bramble,
     "The system prompt (default: the template's, if any)", [](Settings& s, Text text) { s.system = text; }},
    {"reasoning-effort", "LEVEL", CommandSet{serve, chat}, Origin::bramble,
     "How long a model may reason: none, minimal, low, medium, high, xhigh or max (default: no limit)",
     [](Settings& s, Text text) {
       s.reasoning_effort = parse_choice(text, {"none", "minimal", "low", "medium", "high", "xhigh", "max"});
     }},
    {"no-history", "", CommandSet{chat}, Origin::bramble,
     "Neither read nor save the history of what you type",
     [](Settings& s, Text text) { s.no_history = parse_switch(text); }},
    {"max-tokens", "N", CommandSet{serve, inference, chat}, Origin::bramble,
     "Generate at most N tokens (default: until the reply or the context ends)",
     [](Settings& s, Text text) { s.max_tokens = parse_integer(text, 1, max_count); }},
    {"steps", "N", CommandSet{inference}, Origin::both, "Evaluate at most N positions, the prompt included",
     [](Settings& s, Text text) { s.steps = parse_integer(text, 1, max_count); }},
    {"temperature", "X", CommandSet{serve, inference, chat}, Origin::both,
     "From 0, which always takes the likeliest token, to 2 (default: the model's, else 0.8)",
     [](Settings& s, Text text) { s.sampling["temperature"] = parse_number(text, 0, 2); }},
    {"top-k", "N", CommandSet{serve, inference, chat}, Origin::bramble,
     "Keep the N likeliest tokens; 0 keeps all (default: the model's, else 40)",
     [](Settings& s,
        Text text) { s.sampling["top_k"] = static_cast<float>(parse_integer(text, 0, max_count)); }},
    {"top-p", "X", CommandSet{serve, inference, chat}, Origin::bramble,
     "Keep the likeliest tokens up to this total probability (default: the model's, else 0.95)",
     [](Settings& s, Text text) { s.sampling["top_p"] = parse_number(text, 0, 1); }},
    {"min-p", "X", CommandSet{serve, inference, chat}, Origin::bramble,
     "Drop tokens under this fraction of the top probability (default: the model's, else 0.05)",
     [](Settings& s, Text text) { s.sampling["min_p"] = parse_number(text, 0, 1); }},
    {"seed", "N", CommandSet{serve, inference, chat}, Origin::both,
     "Makes sampling repeatable (default: a fresh one)",
     [](Settings& s, Text text) { s.seed = parse_integer(text, 0, std::numeric_limits<uint64_t>::max()); }},
    {"ignore-eos", "", CommandSet{inference}, Origin::bramble, "Never sample a token that ends the reply",
     [](Settings& s, Text text) { s.ignore_eos = parse_switch(text); }},
    {"shape", "NAME", CommandSet{bench, plan, gpu}, Origin::bramble,
     "In place of --model: made-up weights, q4_0 unless --quantize, such as llama-1b or llama-8b",
     [](Settings& s, Text text) { s.shape = text; }},
    {"prompt-tokens", "N...", CommandSet{bench, gpu}, Origin::bramble,
     "Prompt lengths to time; 0 for none (default: 512)",
     [](Settings& s, Text text) { s.bench.prompt_tokens = parse_integers(text, 0, max_context); }},
    {"decode-tokens", "N", CommandSet{bench, gpu}, Origin::bramble,
     "Tokens to decode; 0 for none (default: 64)",
     [](Settings& s, Text text) { s.bench.decode_tokens = parse_integer(text, 0, max_context); }},
    {"step-tokens", "N...", CommandSet{bench}, Origin::bramble,
     "Tokens in each step of decoding (default: 1)",
     [](Settings& s, Text text) { s.bench.step_tokens = parse_integers(text, 1, max_batch_size); }},
    {"depth", "N...", CommandSet{bench}, Origin::bramble, "Tokens already in the context (default: 0)",
     [](Settings& s, Text text) { s.bench.depths = parse_integers(text, 0, max_context); }},
    {"repetitions", "N", CommandSet{bench, gpu}, Origin::bramble, "Runs of each test (default: 3)",
     [](Settings& s, Text text) { s.bench.repetitions = parse_integer(text, 1, 1000); }},
    {"json", "", CommandSet{inference, bench, plan, perplexity, list}, Origin::bramble,
     "Print the result as one JSON object", [](Settings& s, Text text) { s.json = parse_switch(text); }},

    // Read before the others, by read_invocation.
    {"config", "FILE", all, Origin::bramble, "A TOML file of settings, keyed by the flags' names", ignore},
    {"cache-dir", "DIR", all, Origin::bramble,
     "Where downloads, shares and history are kept (default: ~/.cache/bramble)",
     [](Settings& s, Text text) { s.cache_dir = parse_path(text); }},
    {"log-level", "LEVEL", all, Origin::bramble, "debug, info, warn, error or off (default: info)",
     [](Settings& s, Text text) {
       s.log_level = parse_choice(text, {"debug", "info", "warn", "error", "off"});
     }},

    // After top-p, which it overrides. distributed-llama reads 0 as no limit.
    {"topp", "X", CommandSet{serve, inference, chat}, Origin::distributed_llama, "",
     [](Settings& s, Text text) {
       const float top_p = parse_number(text, 0, 1);
       s.sampling["top_p"] = top_p > 0 ? top_p : 1;
     }},
    {"buffer-float-type", "TYPE", {}, Origin::distributed_llama, "", ignore},
    {"chat-template", "NAME", {}, Origin::distributed_llama, "", ignore},
    {"net-turbo", "N", {}, Origin::distributed_llama, "", ignore},
    {"gpu-index", "N", {}, Origin::distributed_llama, "", ignore},
    {"gpu-segments", "FROM:TO", {}, Origin::distributed_llama, "", ignore},
});

}  // namespace

bool Setting::accepted_by(Command command) const {
  return commands.contains(command) || (origin != Origin::bramble && nodes.contains(command));
}

std::string Setting::flag() const {
  return "--" + std::string(name);
}

std::string Setting::variable() const {
  std::string result = "BRAMBLE_";
  for (const char letter : name) result += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  return result;
}

std::span<const Setting> setting_table() {
  return table;
}

const Setting* find_setting(std::string_view name) {
  const auto found = std::ranges::find(table, name, &Setting::name);
  return found == table.end() ? nullptr : &*found;
}

}  // namespace bramble
