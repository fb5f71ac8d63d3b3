// The last product, split by vocabulary, and its way to the root.
#pragma once

#include <span>
#include <vector>

#include "engine/model/evaluator.h"
#include "engine/model/gpu/gpu_layers.h"
#include "engine/model/heads/head.h"
#include "engine/model/ranking.h"

namespace bramble {

class Logits final : public Head {
 public:
  Logits(const Node& node, const Weights& weights);

  Readers readers() const override { return readers_; }
  void compute(const Activation& input, const Step& step) override;
  // In its place, from the residual through that norm. They are complete at the end of the GPU's step.
  void compute_on(GpuLayers& gpu, TensorId norm, const Step& step);
  // [rows][vocab]
  std::span<const float> gather(const Step& step) override;

 private:
  void limit_vocabulary(const Step& step);
  std::span<float> slice(size_t row, size_t rank) const;
  void gather_all(size_t row);
  void gather_best(size_t row, size_t best);
  void nominate(size_t row, std::span<Candidate> nominees);

  const Node& node_;
  Readers readers_;
  Matrix output_;
  std::vector<Range> tokens_;  // per rank, in this step
  Pages values_;               // [batch][vocab]; a worker touches only its own columns
  std::vector<std::span<std::byte>> parts_;
  std::vector<Candidate> selected_;
  std::vector<Candidate> nominees_;  // [ranks][max_best_logits]
};

}  // namespace bramble
