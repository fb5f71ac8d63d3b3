#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>
#include <variant>

#include "server/api/anthropic/routes.h"
#include "server/api/model_choice.h"
#include "server/api/ollama/routes.h"
#include "server/api/openai/routes.h"
#include "tests/fuzz/targets.h"
#include "tests/generate/byte_vocabulary.h"

namespace bramble::fuzz {
namespace {

struct EmbeddingRoute {
  EmbeddingReader read;
  Pooling pooling = Pooling::mean;
};

// request_seeds.py has their names in this order.
constexpr auto body_readers =
    std::to_array<std::variant<GenerationReader, JsonAnswerer, EmbeddingRoute, Shortcut>>({
        openai::read_chat_completion,
        openai::read_response,
        openai::read_completion,
        openai::read_infill,
        anthropic::read_message_request,
        ollama::read_chat_request,
        ollama::read_generate_request,
        openai::apply_template,
        openai::tokenize,
        openai::detokenize,
        anthropic::count_tokens,
        EmbeddingRoute{openai::read_embeddings},
        EmbeddingRoute{openai::read_rerank, Pooling::rank},
        EmbeddingRoute{ollama::read_embed_request},
        EmbeddingRoute{ollama::read_embeddings_request},
        ollama::unload_by_chat,
        ollama::unload_by_generate,
    });

std::unique_ptr<HostedModel> byte_model(Pooling pooling) {
  ModelDescription description{.name = "m", .vocabulary = byte_vocabulary()};
  Vocabulary& vocabulary = description.vocabulary;
  for (const char* marker : {"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|file_sep|>"}) {
    vocabulary.tokens.emplace_back(marker);
    vocabulary.kinds.push_back(TokenKind::control);
    vocabulary.scores.push_back(0);
  }
  const bool is_chat = pooling == Pooling::none;
  if (!is_chat) {
    vocabulary.add_bos = true;
    vocabulary.bos = turn_start;
    vocabulary.closing = turn_end;
  }
  description.spec.width = 4;
  description.spec.vocab_size = vocabulary.tokens.size() + 2;  // an embedding may have rows to spare
  description.spec.pooling = {.method = pooling, .max_tokens = 16, .lowers_case = true};
  auto model = std::make_unique<HostedModel>(
      std::move(description),
      "{# </think> #}{% for m in messages %}<|start|>{{ m.role }}:{{ m.content }}<|end|>{% endfor %}"
      "{% if add_generation_prompt %}<|start|>assistant:{% endif %}");
  model->context = is_chat ? 4096 : 16;
  return model;
}

const HostedModel& model_with(Pooling pooling) {
  static std::map<Pooling, std::unique_ptr<HostedModel>> models;
  std::unique_ptr<HostedModel>& model = models[pooling];
  if (!model) model = byte_model(pooling);
  return *model;
}

// Returns nothing if `read` refuses the body.
template <class Read>
auto read_body(std::string_view body, const HostedModel& model, const Read& read)
    -> std::optional<std::invoke_result_t<Read, const ParsedRequest&>> try {
  JsonParser parser;
  const Json json = parser.parse_body(body);
  return read(ParsedRequest{Field(json), parser, model, {}});
} catch (const std::exception& error) {
  const ApiError refusal = to_api_error(error);
  expect(refusal.status() / 100 == 4, refusal.what());
  for (const auto word : {openai::error_object, anthropic::error_object, ollama::error_object}) {
    expect(Json::accept(word(refusal)), "a refusal is JSON");
  }
  return std::nullopt;
}

void present(const Request& request, Presenter& presenter) {
  for (size_t i = 0; request.scores_prompt && i < request.prompt.size(); ++i) {
    presenter.add_to_prompt({request.prompt[i], i > 0 ? std::optional(Logprobs()) : std::nullopt});
  }
  ReplyToken step{.token = 'a', .text = {.reasoning = "r", .content = "a"}};
  if (request.logprobs) step.logprobs.emplace();
  if (!request.format.tools.empty()) {
    step.text.calls.push_back({0, request.format.tools[0], R"({"input": "a)"});
  }
  presenter.add(step);
  presenter.finish({.prompt_tokens = request.prompt.size(), .completion_tokens = 1});
}

void answer(const Generation& generation) {
  Presenter& presenter = *generation.presenter;
  presenter.open();
  for (size_t i = 0; generation.requests && i < generation.requests->size(); ++i) {
    present(generation.requests->at(i), presenter);
  }
  const std::string whole = presenter.close();
  expect(presenter.streams() || Json::accept(whole), "an answer is JSON");
  const bool has_events = std::string_view(presenter.stream_content_type()) == "text/event-stream";
  std::istringstream output(presenter.take_output());
  for (std::string line; std::getline(output, line);) {
    if (has_events) {
      if (line.starts_with("event: ")) std::getline(output, line);
      expect(line.starts_with("data: ") && output.get() == '\n', "an event has one line of data");
      line.erase(0, line.find(' ') + 1);
    }
    expect(line == "[DONE]" || Json::accept(line), "an event is JSON");
    expect(line.find('\r') == std::string::npos, "an event is one line");
  }
}

bool serve_body(GenerationReader read, std::string_view body) {
  const auto generation = read_body(body, model_with(Pooling::none), [&](const ParsedRequest& parsed) {
    Generation result = read(parsed);
    for (size_t i = 0; result.requests && i < result.requests->size(); ++i) {
      validate(result.requests->at(i), parsed.model.description.spec.vocab_size, parsed.model.context);
    }
    return result;
  });
  if (generation) answer(*generation);
  return generation.has_value();
}

bool serve_body(JsonAnswerer read, std::string_view body) {
  const std::optional<std::string> text = read_body(body, model_with(Pooling::none), read);
  expect(!text || Json::accept(*text), "an answer is JSON");
  return text.has_value();
}

bool serve_body(EmbeddingRoute route, std::string_view body) {
  const HostedModel& model = model_with(route.pooling);
  const std::optional<Embedding> embedding = read_body(body, model, route.read);
  if (!embedding) return false;
  for (const auto& [tokens, document_start] : embedding->passages) {
    expect(document_start < tokens.size() && tokens.size() <= model.context, "a passage fits the context");
    for (const Token token : tokens) {
      expect(static_cast<size_t>(token) < model.tokenizer.size(), "each token is in the vocabulary");
    }
  }
  const std::vector values(embedding->passages.size() * output_size(model.description), 0.5F);
  expect(Json::accept(embedding->present(values)), "an answer is JSON");
  return true;
}

bool serve_body(Shortcut shortcut, std::string_view body) {
  static const ModelCatalog catalog(byte_model(Pooling::none), {});
  const auto read = [&](const ParsedRequest& parsed) { return shortcut(parsed.body, catalog).value_or(""); };
  const std::string text = read_body(body, model_with(Pooling::none), read).value_or("");
  expect(text.empty() || Json::accept(text), "an answer is JSON");
  return !text.empty();
}

}  // namespace

// A byte picks the route.
bool request(std::string_view input) {
  const auto& reader = body_readers[take_byte(input) % body_readers.size()];
  return std::visit([&](auto read) { return serve_body(read, input); }, reader);
}

}  // namespace bramble::fuzz
