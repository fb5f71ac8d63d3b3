#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <set>
#include <string>
#include <vector>

#include "engine/cluster/rank_report.h"
#include "engine/model/evaluator.h"
#include "tests/generate/byte_vocabulary.h"

namespace bramble {

using Tokens = std::vector<Token>;
using Calls = std::vector<std::string>;

// Favours the tokens of a script, one for each row of logits, and then the end token. Its second choice is
// '?'. With a `writer`, that gives each row instead. Its KV cache holds the tokens themselves.
class ScriptedModel final : public Evaluator {
 public:
  size_t vocab_size() const override { return 260; }  // two rows more than the tokenizer has
  size_t context() const override { return positions; }
  size_t batch_size() const override { return batch; }
  CacheRoom cache_room() const override {
    return {positions + spare_positions, idle_positions, checkpoint_positions, copy_bytes, 0, is_on_workers};
  }

  size_t resume(size_t sequence, size_t source, size_t most) override {
    REQUIRE(most <= sequences.at(source).size());
    latest_step = 0;
    undone.at(sequence) = 0;
    if (checkpoint_positions > 0 && most < sequences[source].size()) {
      const auto later = checkpoints[source].upper_bound(most);
      most = later == checkpoints[source].begin() ? 0 : *std::prev(later);
    }
    std::erase_if(checkpoints.at(sequence),
                  [&](size_t position) { return sequence != source || position > most; });
    sequences[sequence] = sequences[source];
    sequences[sequence].resize(most);
    REQUIRE(room_taken() <= cache_room().in_all);
    return most;
  }

  void checkpoint(size_t sequence) override {
    REQUIRE(checkpoint_positions > 0);
    REQUIRE(!sequences.at(sequence).empty());
    REQUIRE(checkpoints[sequence].insert(sequences[sequence].size()).second);
    REQUIRE(checkpoints[sequence].size() <= max_checkpoints);
    REQUIRE(room_taken() <= cache_room().in_all);
  }

  void drop_checkpoint(size_t sequence, size_t position) override {
    checkpoints.at(sequence).erase(position);
  }

  void select(size_t sequence) override { selected = sequence; }

  void accept(size_t tokens) override {
    REQUIRE(tokens > 0);
    REQUIRE(tokens < latest_step);
    cache().resize(cache().size() - latest_step + tokens);
    undone[selected] = latest_step - tokens;
    latest_step = tokens;
  }

  std::string state_id() const override { return id; }
  size_t saved_bytes(StateRun run) const override { return (run.positions.size() + 1) * sizeof(Token); }

  // The tokens, and then whether it has the fixed state.
  void save(size_t sequence, StateRun run, std::span<std::byte> bytes) override {
    const auto [begin, end] = run.positions;
    const Tokens& held = sequences.at(sequence);
    REQUIRE(end <= held.size());
    if (run.has_fixed_state && checkpoint_positions > 0) {
      REQUIRE((end == held.size() || checkpoints[sequence].contains(end)));
    }
    Tokens saved(held.begin() + static_cast<ptrdiff_t>(begin), held.begin() + static_cast<ptrdiff_t>(end));
    saved.push_back(run.has_fixed_state ? 1 : 0);
    std::ranges::copy(std::as_bytes(std::span(saved)), bytes.begin());
    saved_positions += end - begin;
  }

  void load(size_t sequence, StateRun run, std::span<const std::byte> bytes) override {
    Tokens& held = sequences.at(sequence);
    REQUIRE(run.positions.begin == held.size());
    Tokens saved(run.positions.size() + 1);
    std::ranges::copy(bytes, std::as_writable_bytes(std::span(saved)).begin());
    REQUIRE(saved.back() == (run.has_fixed_state ? 1 : 0));
    held.insert(held.end(), saved.begin(), saved.end() - 1);
    REQUIRE(room_taken() <= cache_room().in_all);
  }

  std::span<const float> evaluate(std::span<const Token> tokens, size_t logit_rows,
                                  size_t best_logits) override {
    if (before_call) before_call();
    REQUIRE(logit_rows <= batch);
    const size_t position = cache().size();
    REQUIRE(position + tokens.size() <= context());
    latest_step = logit_rows == tokens.size() && logit_rows <= max_step_tokens ? tokens.size() : 0;
    cache().insert(cache().end(), tokens.begin(), tokens.end());
    REQUIRE(room_taken() <= cache_room().in_all);
    REQUIRE(room_taken() - cache().size() <= idle_positions);
    calls.push_back(std::to_string(position) + "+" + std::to_string(tokens.size()) + (logit_rows ? "!" : ""));
    totals.bytes_sent += 100 * tokens.size();
    totals.compute_seconds += seconds(tokens.size());
    logits.assign(logit_rows * vocab_size(), 0);
    for (size_t row = 0; row < logit_rows; ++row) {
      const std::span scores = std::span(logits).subspan(row * vocab_size(), vocab_size());
      if (writer) {
        writer(std::span(cache()).first(cache().size() - logit_rows + row + 1), scores);
        if (best_logits > 0) hide_all_but(best_logits, scores);
      } else {
        scores['?'] = 5;
        scores[cursor < script.size() ? script[cursor++] : turn_end] = 9;
      }
    }
    if (after_call) after_call();
    return logits;
  }

  static void hide_all_but(size_t best, std::span<float> scores) {
    std::vector<float> sorted(scores.begin(), scores.end());
    const auto bar = sorted.begin() + static_cast<ptrdiff_t>(std::min(best, sorted.size()) - 1);
    std::ranges::nth_element(sorted, bar, std::greater());
    for (float& score : scores) score = score < *bar ? std::numeric_limits<float>::lowest() : score;
  }

  Tokens& cache() { return sequences.at(selected); }

  size_t held() const {
    size_t count = 0;
    for (const Tokens& sequence : sequences) count += sequence.size();
    return count;
  }

  size_t room_taken() const {
    size_t states = 0;
    for (size_t i = 0; i < max_sequences; ++i) {
      states += checkpoints[i].size() + (sequences[i].empty() ? 0 : 1);
    }
    return held() + (std::max<size_t>(states, 2) - 2) * checkpoint_positions;
  }

  void lose_state() {
    sequences = {};
    checkpoints = {};
  }

  size_t batch = 4;
  size_t positions = 32;
  size_t spare_positions = 0;
  size_t idle_positions = 0;
  size_t checkpoint_positions = 0;  // if set, it resumes only at the end of a sequence or at a checkpoint
  uint64_t copy_bytes = 0;
  bool is_on_workers = false;
  std::string id = "scripted";
  size_t saved_positions = 0;
  size_t latest_step = 0;
  Tokens script;
  size_t cursor = 0;
  std::array<Tokens, max_sequences> sequences;
  std::array<std::set<size_t>, max_sequences> checkpoints;
  std::array<size_t, max_sequences> undone{};  // tokens past each one's end, whose memory is not yet freed
  size_t selected = 0;
  Calls calls;  // position+count, and ! if logits were wanted
  std::vector<float> logits;
  StepTotals totals;
  std::function<void(std::span<const Token> text, std::span<float> logits)> writer;
  std::function<double(size_t tokens)> seconds = [](size_t tokens) {
    return 0.9 + 0.1 * static_cast<double>(tokens);
  };
  std::function<void()> before_call;
  std::function<void()> after_call;
};

}  // namespace bramble
