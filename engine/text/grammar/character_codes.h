// Rules for any one character of a set, in the two codes that strings use.
#pragma once

#include "engine/text/grammar/grammar.h"

namespace bramble {

GrammarBuilder::Rule utf8_rule(GrammarBuilder& builder, const SymbolSet& characters);
// As \uXXXX in either case, or as a surrogate pair of those.
GrammarBuilder::Rule unicode_escape_rule(GrammarBuilder& builder, const SymbolSet& characters);

}  // namespace bramble
