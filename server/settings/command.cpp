#include "server/settings/command.h"

#include <algorithm>
#include <array>

namespace bramble {
namespace {

constexpr auto commands = std::to_array<CommandInfo>({
    {Command::serve, "serve",
     "Serve models behind the APIs of OpenAI, Anthropic and Ollama, alone or as the root of a cluster",
     "bramble serve --model HuggingFaceTB/SmolLM2-135M-Instruct --quantize q8_0 --workers pi2:9999 pi3:9999"},
    {Command::worker, "worker", "Compute a share of the model for a root; needs no model file",
     "bramble worker --cluster-key-file cluster.key"},
    {Command::chat, "chat", "Chat in the terminal, with a model or with a running server",
     "bramble chat --model HuggingFaceTB/SmolLM2-135M-Instruct --system \"Be brief.\"\n"
     "  git diff | bramble chat --url http://pi1:8080 --prompt \"Review this change.\""},
    {Command::inference, "inference", "Continue one prompt, and report the speed",
     "bramble inference --model model.gguf --chat --prompt \"Why is the sky blue?\" --max-tokens 128"},
    {Command::bench, "bench", "Measure prefill and decode speed, on a model or on its shape alone",
     "bramble bench --shape llama-8b --depth 0 2048 --workers pi2:9999 pi3:9999"},
    {Command::plan, "plan", "Show each node's share and the speed to expect, without loading weights",
     "bramble plan --shape llama-8b --nodes 4xpi5:8gb"},
    {Command::gpu, "gpu", "List the GPUs, and compare each one's bits and speed with the CPU's",
     "bramble gpu --shape llama-8b"},
    {Command::perplexity, "perplexity", "Score how well a model predicts a text",
     "bramble perplexity --model model.gguf --file wiki.test.raw --chunks 20"},
    {Command::tokenize, "tokenize", "Print the token ids of the text on stdin, without BOS",
     "printf 'Hello, world' | bramble tokenize --model model.gguf"},
    {Command::pull, "pull", "Download a model from Hugging Face, and print where it is",
     "bramble pull HuggingFaceTB/SmolLM2-135M-Instruct"},
    {Command::list, "list", "Show the downloaded models and Ollama's, and whether each will run",
     "bramble list"},
    {Command::rm, "rm", "Delete downloaded models", "bramble rm HuggingFaceTB/SmolLM2-135M-Instruct"},
    {Command::convert, "convert", "Write a model as a GGUF file",
     "bramble convert --model HuggingFaceTB/SmolLM2-135M-Instruct --quantize q4_0 --output smol.gguf"},
    {Command::keygen, "keygen", "Make a cluster key", "bramble keygen --output cluster.key"},
    {Command::health, "health", "Check that a server is ready or a worker is up, as for a container",
     "bramble health --url http://pi1:8080"},
});

}  // namespace

std::span<const CommandInfo> command_table() {
  return commands;
}

const CommandInfo& command_info(Command command) {
  return *std::ranges::find(commands, command, &CommandInfo::command);
}

}  // namespace bramble
