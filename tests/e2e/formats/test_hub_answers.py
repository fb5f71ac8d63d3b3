"""The hub's redirects, limits and refusals, as huggingface_hub 2.8 knows them."""

import pytest

from support.hub import EXPIRED_TOKEN, NAME, OLD_NAME, Hub, failure, pull

LISTING = f"/api/models/{NAME}/tree/"
FILES = f"/{NAME}/resolve/"
ODD_NAME = "a name that cannot be guessed-Q4_0.gguf"


@pytest.fixture
def token_file(programs):
    path = programs.home / ".cache" / "huggingface" / "token"
    path.parent.mkdir(parents=True)
    return path


def test_a_public_model_downloads_in_spite_of_a_stale_token(programs, hub, token_file):
    token_file.write_text(EXPIRED_TOKEN)
    log = programs.run("pull", NAME, env=hub.env).stderr
    assert set(hub.downloads) == set(hub.files)
    assert log.count(f"refused the token in {token_file}") == 1 and EXPIRED_TOKEN not in log


def test_a_stale_token_is_named_when_the_model_needs_one(programs, hub):
    hub.answers[FILES] = (401, {"X-Error-Code": "GatedRepo"})
    message = failure(programs, hub, HF_TOKEN=EXPIRED_TOKEN)
    assert "refused the token in HF_TOKEN" in message and "Invalid credentials" in message


@pytest.mark.parametrize(
    ("words", "headers"),
    [
        ("Please enable access to public gated repositories in your fine-grained token settings", {}),
        ("Your request to access this model is awaiting a review", {"X-Error-Code": "GatedRepo"}),
    ],
    ids=["fine-grained", "gated"],
)
def test_a_refusal_has_the_hubs_words_and_the_tokens_place(programs, hub, token_file, words, headers):
    token_file.write_text("hf_secret")
    hub.answers[FILES] = (403, headers | {"X-Error-Message": words})
    for env, place in (({}, token_file), ({"HUGGING_FACE_HUB_TOKEN": "hf_secret"}, "HUGGING_FACE_HUB_TOKEN")):
        message = failure(programs, hub, **env)
        assert words in message and f"the token in {place}" in message
        assert "spelling" not in message and "hf_secret" not in message


def test_a_refusal_by_the_cdn_is_not_blamed_on_the_name_or_the_token(programs, hub):
    hub.faults["model.safetensors"] = [403]
    assert failure(programs, hub, HF_TOKEN="good").endswith(f"{hub.cdn_url}, which answers HTTP 403\n")


def test_a_redirect_to_the_hubs_own_address_is_followed(programs, hub):
    assert {path.name for path in pull(programs, hub, OLD_NAME, HF_TOKEN="good").iterdir()} == set(hub.files)
    assert hub.tokens == {False: {"Bearer good"}, True: {None}}
    hub.answers[FILES] = (307, {"Location": hub.url + FILES})
    assert "redirects without end" in failure(programs, hub)


def test_a_redirect_to_another_hub_is_followed_without_the_token(programs, hub, random_model):
    other = Hub(random_model("tiny", "f16", "hf"))
    try:
        hub.moved_to = other.url
        pull(programs, hub, OLD_NAME, HF_TOKEN="good")
    finally:
        other.close()
    assert set(other.downloads) == set(other.files)
    assert other.tokens == {False: {None}, True: {None}}


def test_a_limited_listing_is_retried_then_reported(programs, hub):
    hub.files = {ODD_NAME: b"weights"}
    hub.refusals = [(429, {"RateLimit": '"api";r=0;t=1'}), (429, {"RateLimit": '"api";r=9;t=900'}), (503,)]
    assert pull(programs, hub, f"{NAME}:Q4_0").name == ODD_NAME
    hub.answers[LISTING] = (429, {"RateLimit": '"api";r=0;t=900'})
    message = failure(programs, hub, f"{NAME}:Q4_0")
    assert "HTTP 429" in message and "try again in 900 s" in message and "found no" not in message


def test_a_mirror_is_asked_for_every_page(programs, hub):
    hub.files, hub.public_url = {"README.md": b"", ODD_NAME: b"weights"}, hub.cdn_url
    assert pull(programs, hub).name == ODD_NAME
