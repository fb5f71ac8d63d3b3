"""For the soak test: a client that sends seeded requests to every API, and checks each answer."""

import collections
import contextlib
import itertools
import json
import random
import threading
import time
from dataclasses import replace

from soak_apis import ENCODER_ROUTES, TEXT_ROUTES, Demand, Json, Question, Reply
from soak_nodes import CHAT_MODELS

from support.api_client import Answer, call, connect
from support.programs import Process

WORDS = ("the", "bees", "keep", "warm", "in", "winter", "café", "日本", "<|im_end|>", '"', "\n")
DEMANDS: tuple[Demand, ...] = ("text", "text", "text", "may call", "must call", "schema")
TOKENS_TO_FINISH = {"must call": 120, "schema": 60}
# A path, and whether its answer is streamed.
KINDS = [*itertools.product(TEXT_ROUTES, (False, True)), *itertools.product(ENCODER_ROUTES, (False,))]


def kind_name(path: str, streamed: bool) -> str:
    return f"{path} streamed" if streamed else path


# The keys of Client.counts.
WORK = ("checked", "left", "with calls", *CHAT_MODELS, *itertools.starmap(kind_name, KINDS))


def post(server: Process, path: str, body: Json) -> Answer:
    answer = call(server, "POST", path, body)
    assert answer.status == 200, f"{answer.status} {answer.body!r} for {path} {json.dumps(body)}"
    return answer


def ask(server: Process, path: str, question: Question) -> list[Reply]:
    route = TEXT_ROUTES[path]
    return route.read(post(server, path, route.request(question)), question.stream)


def require_same(found: object, expected: object, path: str, body: Json) -> None:
    assert found == expected, f"wrong answer for {path} {json.dumps(body)}:\n{found}\nis not\n{expected}"


class Client:
    """Keeps a conversation going, so that most of its prompts start with a cached one."""

    def __init__(self, server: Process, references: dict[str, Process], seed: str):
        self.counts: collections.Counter[str] = collections.Counter()
        self._server, self._references = server, references
        self._chance = random.Random(seed)
        self._kinds: list[tuple[str, bool]] = []
        self._model = ""
        self._history: list[Json] = []

    def run(self, usual_model: str, stop: threading.Event) -> None:
        """Most conversations use `usual_model`, as a switch at each request would leave no cache to reuse."""
        while not stop.is_set():
            # Every kind comes once before any comes again, so even a short run has them all.
            self._kinds = self._kinds or self._chance.sample(KINDS, len(KINDS))
            path, streamed = self._kinds[-1]
            if self._chance.random() < 0.2:
                self._leave(path, streamed, usual_model)
                self.counts["left"] += 1
                continue
            if path in ENCODER_ROUTES:
                self._check_encoder(path)
            else:
                self._check_text(path, self._next_question(streamed, usual_model))
            self.counts.update(["checked", kind_name(*self._kinds.pop())])

    def _sentence(self) -> str:
        chance = self._chance
        return " ".join(chance.choices(WORDS, k=chance.randint(1, 5)) * chance.randint(1, 3))

    def _next_question(self, streamed: bool, usual_model: str) -> Question:
        chance = self._chance
        if not 0 < len(self._history) <= 6 or chance.random() < 0.2:
            self._history = []
            self._model = usual_model if chance.random() < 0.75 else chance.choice(list(CHAT_MODELS))
        demand = chance.choice(DEMANDS)
        return Question(
            model=self._model,
            messages=[*self._history, {"role": "user", "content": self._sentence()}],
            seed=chance.randrange(10**9),
            temperature=chance.choice([0, 0.8]),
            max_tokens=TOKENS_TO_FINISH.get(demand) or chance.randint(1, 24),
            stream=streamed,
            choices=chance.choice([1, 1, 2]),
            demand=demand,
        )

    def _encoder_request(self, path: str, passages: int) -> Json:
        route = ENCODER_ROUTES[path]
        texts = [self._sentence() for _ in range(passages)]
        return route.request(texts) | {"model": route.model, "truncate": True}

    def _leave(self, path: str, streamed: bool, usual_model: str) -> None:
        """Asks for much, and closes the connection without reading."""
        if path in ENCODER_ROUTES:
            body = self._encoder_request(path, 100)
        else:
            question = replace(self._next_question(streamed, usual_model), max_tokens=500)
            body = TEXT_ROUTES[path].request(question)
        with contextlib.closing(connect(self._server)) as connection:
            connection.request("POST", path, json.dumps(body))
            time.sleep(self._chance.uniform(0, 0.5))

    def _check_encoder(self, path: str) -> None:
        route, passages = ENCODER_ROUTES[path], self._chance.randint(1, 6)
        body = self._encoder_request(path, passages)
        found = post(self._server, path, body).json[route.field]
        require_same(found, post(self._references[route.model], path, body).json[route.field], path, body)
        assert len(found) == passages, found

    def _check_text(self, path: str, question: Question) -> None:
        found = ask(self._server, path, question)
        expected = ask(self._references[question.model], path, replace(question, stream=False))
        require_same(found, expected, path, TEXT_ROUTES[path].request(question))
        self.counts[question.model] += 1
        self.counts["with calls"] += bool(found[0].calls)
        self._history = [*question.messages, {"role": "assistant", "content": found[0].text[:40] or "Done."}]
