#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/text/tokenizer/tokenizer.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/root/inputs.h"
#include "server/settings/text_file.h"

namespace bramble {

// Signals keep their default action, which also ends a wait for stdin. There is nothing to tidy.
void run_tokenize(const Settings& settings) {
  Settings chosen = settings;
  if (chosen.model.empty()) chosen.model = settings.tokenizer.string();
  const Tokenizer tokenizer(open_vocabulary(model_source(chosen, {})));
  const std::vector<Token> tokens = tokenizer.encode(read_bytes("-", "the text"), SpecialTokens::parse);
  print_result(fmt::format("{}\n", fmt::join(tokens, " ")));
}

}  // namespace bramble
