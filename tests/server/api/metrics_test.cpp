#include "server/api/metrics.h"

#include <doctest/doctest.h>

#include "engine/engine.h"

namespace bramble {
namespace {

bool has_line(const std::string& text, const std::string& line) {
  return text.find("\n" + line + "\n") != std::string::npos;
}

TEST_CASE("a histogram's buckets include their bound and all below") {
  Metrics metrics;
  for (const double seconds : {0.5, 1.0, 4000.0}) metrics.record_first_token(seconds);
  const std::string text = metrics.text();
  CHECK(has_line(text, R"(bramble_time_to_first_token_seconds_bucket{le="0.25"} 0)"));
  CHECK(has_line(text, R"(bramble_time_to_first_token_seconds_bucket{le="1"} 2)"));
  CHECK(has_line(text, R"(bramble_time_to_first_token_seconds_bucket{le="+Inf"} 3)"));
  CHECK(has_line(text, "bramble_time_to_first_token_seconds_sum 4001.5"));
}

TEST_CASE("a node's name is escaped, and an absent node has only its state") {
  NodeReport warm{.name = "a\"b\\c\nd"};
  warm.temperature = 61.5;
  const ClusterStatus cluster{.nodes = {warm, {.name = "lost"}}, .is_up = true, .absent = {{"lost", "gone"}}};
  const std::string text = engine_metrics(true, {}, cluster);
  CHECK(has_line(text, R"(bramble_node_temperature_celsius{node="a\"b\\c\nd"} 61.5)"));
  CHECK(has_line(text, R"(bramble_node_up{node="lost"} 0)"));
  CHECK(text.find("lost") == text.rfind("lost"));
}

TEST_CASE("troubles are told of the nodes at work and of spares") {
  NodeReport weak{.name = "weak", .is_slow = true};
  weak.lacks_power = 1;
  const AbsentWorker spare{.name = "hot", .problem = "slow", .is_spare = true, .is_throttled = true};
  const std::string text = engine_metrics(true, {}, {.nodes = {weak}, .is_up = true, .absent = {spare}});
  CHECK(has_line(text, R"(bramble_node_slow{node="weak"} 1)"));
  CHECK(has_line(text, R"(bramble_node_throttled{node="weak"} 0)"));
  CHECK(has_line(text, R"(bramble_node_under_voltage{node="weak"} 1)"));
  CHECK(has_line(text, R"(bramble_node_slow{node="hot"} 1)"));
  CHECK(has_line(text, R"(bramble_node_throttled{node="hot"} 1)"));
}

}  // namespace
}  // namespace bramble
