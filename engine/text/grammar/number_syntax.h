// The grammar of a number within a range.
#pragma once

#include "engine/text/grammar/json_schema.h"
#include "engine/text/grammar/number_range.h"

namespace bramble {

// A guide also takes long numbers and scientific notation. Throws Unenforceable for some divisors.
GrammarBuilder::Rule number_syntax(GrammarBuilder& builder, const NumberRange& range, bool integers_only,
                                   SchemaUse use);

}  // namespace bramble
