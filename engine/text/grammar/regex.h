// Regular expressions as automata over code points.
#pragma once

#include <string_view>

#include "engine/text/grammar/automaton.h"

namespace bramble {

// Accepts the texts that contain a match, as JSON Schema's `pattern` does. Throws Unenforceable.
Automaton regex_automaton(std::string_view pattern, Effort& effort);

}  // namespace bramble
