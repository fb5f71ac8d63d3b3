// FUZZ_TARGET names the target. Without libFuzzer, it replays the files given and says what became of each.
#include <spdlog/spdlog.h>

#include <csignal>
#include <cstdint>
#include <map>
#include <span>

#include "engine/io/file.h"
#include "tests/fuzz/targets.h"

namespace {

using namespace bramble::fuzz;
using Target = bool (*)(std::string_view);

Target start_target() {
  std::signal(SIGPIPE, SIG_IGN);
  spdlog::set_level(spdlog::level::off);
  const std::map<std::string, Target> targets{{"gguf", gguf},           {"safetensors", safetensors},
                                              {"dllama", dllama},       {"llamafile", llamafile},
                                              {"tokenizer", tokenizer}, {"jinja", jinja},
                                              {"schema", schema},       {"reply", reply},
                                              {"request", request},     {"protocol", protocol},
                                              {"manifest", manifest},   {"caches", caches}};
  const auto found = targets.find(bramble::environment("FUZZ_TARGET"));
  expect(found != targets.end(), "FUZZ_TARGET names a target");
  return found->second;
}

}  // namespace

#ifdef BRAMBLE_LIBFUZZER
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data,
                                      size_t size) {  // NOLINT(readability-identifier-naming)
  static const Target target = start_target();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
#else
int main(int argc, char** argv) {
  const Target target = start_target();
  for (const char* path : std::span(argv, argc).subspan(1)) {
    std::printf("%s %s\n", target(bramble::read_whole_file(path)) ? "accepted" : "refused", path);
  }
}
#endif
