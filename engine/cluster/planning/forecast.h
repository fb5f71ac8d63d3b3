// Predicts a cluster's speed from its nodes' and links' speeds, for a short context.
#pragma once

#include <span>

#include "engine/cluster/node_facts.h"
#include "engine/model/config.h"
#include "engine/model/plan.h"

namespace bramble {

// Speeds closer than this cannot be told apart by a short measurement.
constexpr double speed_tolerance = 0.15;

// What a rank itself computes, in seconds for each token.
struct OwnTime {
  double prefill = 0;
  double decode = 0;
};

// In tokens per second.
struct Forecast {
  double prefill = 0;  // of 512 tokens
  double decode = 0;
  std::vector<OwnTime> ranks;

  // With the usual length of prompt for each.
  double seconds_per_reply_token() const;
};

// `nodes` is in rank order, with their speeds.
Forecast forecast(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& plan);

// Tokens in each step of a prompt. Stages get shorter ones, so that the last stage has work sooner.
size_t prefill_step_tokens(const ModelConfig& config, const Partition& partition);

// For each node, how many reply tokens with their prompt it could do in a second, if it had all the work.
std::vector<double> rates_alone(const ModelConfig& config, std::span<const NodeFacts> nodes);

// How many times as fast as its CPU a node's GPU does the same with weights of this type.
double gain_of_gpu(const NodeSpeed& speed, WeightType type);

// Those at which all nodes take about the same time. Nodes of nearly one speed get exactly one share.
Shares shares_by_speed(const ModelConfig& config, std::span<const NodeFacts> nodes);

// The largest that shares_by_speed gives.
constexpr uint32_t full_share = 1000;

}  // namespace bramble
