// cluster_orders MODEL WORKER f16|q8 COUNT gives the same random orders to a root alone and to that worker:
// steps, drafts, checkpoints, resuming, saving and loading. It fails at the first result that differs, and
// otherwise prints the worker's kernels and how often each order ran.
#include <fmt/ranges.h>

#include <iostream>
#include <map>
#include <random>

#include "engine/cluster/deployment.h"
#include "engine/cluster/membership/worker_group.h"
#include "engine/sources/open_model.h"

using namespace bramble;

namespace {

constexpr size_t context = 600;  // twice round a short window's ring
constexpr size_t sequences = 3;
constexpr size_t batch_size = 48;

class Twins {
 public:
  Twins(Deployment& expected, Deployment& found) : expected_(expected), found_(found) {}

  void give_any_order() {
    const size_t sequence = below(3) == 0 ? below(sequences) : latest_;
    const size_t kind = lengths_[sequence] + batch_size > context ? 7
                        : lengths_[sequence] == 0                 ? 0
                                                                  : below(12);
    latest_ = sequence;
    if (kind < 4) return step(sequence, batch_size - below(8), below(2));
    if (kind < 6) return draft(sequence);
    if (kind == 6) return checkpoint(sequence);
    if (kind < 10) return resume(kind < 9 ? sequence : below(sequences), sequence);
    move_state(sequence, (sequence + 1) % sequences);
  }

  std::map<std::string, size_t> counts;

 private:
  size_t below(size_t limit) { return random_() % limit; }

  template <class Order>
  auto both(const char* name, const Order& order) {
    ++counts[name];
    auto result = order(expected_);
    if (order(found_) != result) throw std::runtime_error(fmt::format("{} differs, after {}", name, counts));
    return result;
  }

  void step(size_t sequence, size_t count, size_t rows) {
    std::vector<Token> tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(below(expected_.vocab_size()));
    both("step", [&](Deployment& model) {
      model.select(sequence);
      const auto logits = std::as_bytes(model.evaluate(tokens, rows, 0));
      return std::vector(logits.begin(), logits.end());
    });
    lengths_[sequence] += count;
  }

  void draft(size_t sequence) {
    const size_t count = 2 + below(4);
    const size_t wrong = below(count);
    step(sequence, count, count);
    both("accept", [&](Deployment& model) { return model.accept(count - wrong), 0; });
    lengths_[sequence] -= wrong;
  }

  void checkpoint(size_t sequence) {
    const size_t earlier = std::exchange(checkpoints_[sequence], lengths_[sequence]);
    both("checkpoint", [&](Deployment& model) {
      model.drop_checkpoint(sequence, earlier);
      return model.checkpoint(sequence), 0;
    });
  }

  void resume(size_t sequence, size_t source) {
    const size_t most =
        lengths_[source] - below(std::min<size_t>(lengths_[source], below(3) == 0 ? 300 : 40));
    lengths_[sequence] =
        both("resume", [&](Deployment& model) { return model.resume(sequence, source, most); });
    step(sequence, 1, 1);
  }

  void move_state(size_t source, size_t sequence) {
    const StateRun run{{0, lengths_[source]}, true};
    const std::vector<std::byte> saved = both("save", [&](Deployment& model) {
      std::vector<std::byte> bytes(model.saved_bytes(run));
      model.save(source, run, bytes);
      return bytes;
    });
    both("load", [&](Deployment& model) {
      model.resume(sequence, sequence, 0);
      return model.load(sequence, run, saved), 0;
    });
    lengths_[latest_ = sequence] = lengths_[source];
  }

  Deployment& expected_;
  Deployment& found_;
  std::mt19937 random_;
  std::array<size_t, sequences> lengths_{}, checkpoints_{};
  size_t latest_ = 0;
};

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const ModelDescription model = open_model({.model = arguments.at(0)});
  DeploymentOptions options{.context = context + 1,
                            .batch_size = batch_size,
                            .kv_type = arguments.at(2) == "q8" ? KvType::q8 : KvType::f16,
                            .is_quiet = true};
  WorkerGroup alone({.threads = 1});
  Deployment expected(alone, model, options);
  options.shares = {0, 1};
  WorkerGroup with_worker({{net::parse_address(arguments.at(1), 0)}, 1});
  Deployment found(with_worker, model, options);
  expected.bring_up();
  found.bring_up();
  Twins twins(expected, found);
  for (size_t i = std::stoul(arguments.at(3)); i > 0; --i) twins.give_any_order();
  std::cout << found.nodes()[1].kernels << '\n';
  for (const auto& [order, count] : twins.counts) std::cout << order << ' ' << count << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
