// Machines that a user describes rather than has, for `bramble plan`.
#pragma once

#include <string_view>
#include <vector>

#include "engine/cluster/node_facts.h"

namespace bramble {

// Reads a list of [COUNTx]KIND[:MEMORY][@RATE/DELAY]. KIND is pi5, pi4, or speeds such as 20gbs/150gmacs: of
// reading memory and of multiply-adds in prefill. Throws std::invalid_argument.
std::vector<NodeFacts> parse_described_nodes(std::string_view text);

}  // namespace bramble
