// Scores text as llama.cpp's llama-perplexity does, so that the figures compare.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "engine/cluster/deployment.h"
#include "engine/cluster/membership/worker_group.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/process/progress_meter.h"
#include "server/commands/process/stop_signal.h"
#include "server/commands/root/inputs.h"
#include "server/commands/root/ranks.h"

namespace bramble {
namespace {

constexpr size_t default_chunk_tokens = 512;
constexpr size_t min_chunk_tokens = 3;  // the shortest whose second half predicts a token
constexpr size_t max_logit_rows = 64;   // at once; each takes 4 bytes per entry of the vocabulary

// Of the tokens' negative log-likelihoods, in nats.
class Losses {
 public:
  void add(double loss) {
    sum_ += loss;
    sum_of_squares_ += loss * loss;
    ++count_;
  }

  size_t count() const { return count_; }
  double perplexity() const { return std::exp(mean()); }

  double standard_error() const {
    if (count_ < 2) return 0;
    const double variance = sum_of_squares_ / static_cast<double>(count_) - mean() * mean();
    return perplexity() * std::sqrt(std::max(variance, 0.0) / static_cast<double>(count_ - 1));
  }

 private:
  double mean() const { return sum_ / static_cast<double>(count_); }

  double sum_ = 0;
  double sum_of_squares_ = 0;
  size_t count_ = 0;
};

double loss_of(std::span<const float> logits, Token actual) {
  const float highest = *std::ranges::max_element(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - highest);
  return std::log(sum) - (logits[actual] - highest);
}

// Each position in the chunk's second half predicts the next token, so the last is never evaluated.
void score_chunk(Evaluator& model, std::span<const Token> chunk, Losses& losses, ProgressMeter& meter,
                 const std::stop_token& stop) {
  const size_t first_scored = chunk.size() / 2;
  const size_t evaluated = chunk.size() - 1;
  const size_t vocab_size = model.vocab_size();
  model.resume(0, 0, 0);
  for (size_t begin = 0, end = 0; begin < evaluated && !stop.stop_requested(); begin = end) {
    end = std::min({begin + model.batch_size(), std::max(begin, first_scored) + max_logit_rows, evaluated});
    const size_t rows = end - std::clamp(first_scored, begin, end);
    const std::span<const float> logits = model.evaluate(chunk.subspan(begin, end - begin), rows, 0);
    for (size_t row = 0; row < rows; ++row) {
      losses.add(loss_of(logits.subspan(row * vocab_size, vocab_size), chunk[end - rows + row + 1]));
    }
    meter.advance(end - begin);
  }
}

std::vector<Token> encode_text(const ModelDescription& model, const std::string& text) {
  const Tokenizer tokenizer(model.vocabulary);
  std::vector<Token> tokens = tokenizer.encode(text, SpecialTokens::as_text);
  tokenizer.add_bos(tokens);
  if (tokens.size() < min_chunk_tokens) {
    throw std::runtime_error(
        fmt::format("the text is too short to score: it needs at least {} tokens, and has {}",
                    min_chunk_tokens, tokens.size()));
  }
  if (static_cast<size_t>(std::ranges::max(tokens)) >= model.spec.vocab_size) {
    throw std::runtime_error("the tokenizer has tokens that the model lacks; check --tokenizer");
  }
  return tokens;
}

size_t chunk_length(const Settings& settings, const ModelDescription& model, size_t text_tokens) {
  const size_t wanted = settings.max_seq_len > 0 ? settings.max_seq_len : default_chunk_tokens;
  const size_t length = std::min({wanted, text_tokens, model.spec.trained_context});
  if (length < min_chunk_tokens) {
    throw UsageError(fmt::format("--max-seq-len must be at least {} to score a text", min_chunk_tokens));
  }
  if (length < wanted) {
    log_warning(fmt::format("chunks have {} tokens, not {}, because the {} is that short", length, wanted,
                            length == text_tokens ? "text" : "model's context"));
  }
  return length;
}

void print_score(const Losses& losses, size_t chunks, size_t length, bool json) {
  if (json) {
    return print_result(fmt::format(
        R"({{"perplexity":{},"standard_error":{},"scored_tokens":{},"chunks":{},"chunk_tokens":{}}})"
        "\n",
        losses.perplexity(), losses.standard_error(), losses.count(), chunks, length));
  }
  print_result(fmt::format("perplexity: {:.4f} +/- {:.4f} ({} tokens scored in {} x {})\n",
                           losses.perplexity(), losses.standard_error(), losses.count(), chunks, length));
}

}  // namespace

void run_perplexity(const Settings& settings) {
  require_model(settings);
  const std::string text = read_prompt(settings, "--file");
  run_interruptible([&](const std::stop_token& stop) {
    const Ranks ranks(settings);
    const ModelDescription model = open_chosen_model(settings, stop);
    require_chat_model(model);
    std::vector<Token> tokens = encode_text(model, text);
    const size_t length = chunk_length(settings, model, tokens.size());
    const size_t chunks = std::min(tokens.size() / length, settings.chunks.value_or(tokens.size()));

    WorkerGroup group(ranks.options().group);
    DeploymentOptions options = ranks.options().deployment;
    options.context = length;
    Deployment deployment(group, model, options);
    if (!deployment.bring_up(stop)) return;

    Losses losses;
    ProgressMeter meter("scoring", chunks * (length - 1));
    for (size_t index = 0; index < chunks; ++index) {
      const std::span<Token> chunk = std::span(tokens).subspan(index * length, length);
      if (model.vocabulary.add_bos && model.vocabulary.bos) chunk[0] = *model.vocabulary.bos;
      score_chunk(deployment, chunk, losses, meter, stop);
      if (stop.stop_requested()) return;
      if (!std::isfinite(losses.perplexity())) {
        throw std::runtime_error("the model's output is not finite, so its weights are probably damaged");
      }
      log_info(fmt::format("chunk {} of {}: {:.4f} so far", index + 1, chunks, losses.perplexity()));
    }
    print_score(losses, chunks, length, settings.json);
  });
}

}  // namespace bramble
