"""Files as people really have them give the clean file's result, or a message that names the cause."""

import json
import re
import shutil
import subprocess

import pytest
from test_formats import write_gguf, write_llamafile

from support.hub import NAME, Hub
from support.ollama import write_ollama
from support.programs import Programs

SHORT_RUN = (
    "inference",
    "--json",
    "--nthreads",
    1,
    "--max-seq-len",
    256,
    "--max-tokens",
    4,
    "--temperature",
    0,
)
# By the first bytes that a message quotes.
WRONG_FILES = {
    "version https://git-lfs": b"version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\nsize 5\r\n",
    "<!DOCTYPE html>": b"\xef\xbb\xbf\n<!DOCTYPE html>\n<title>Sign in</title>",
    "Entry not found": b"Entry not found",
}
TEMPLATE = "{% for message in messages %}\n{{ message.content }} é\n{% endfor %}\n"


def result(programs, *args, **options) -> tuple[int, list[int]]:
    printed = json.loads(programs.run(*SHORT_RUN, *args, **options).stdout)
    return printed["prompt_tokens"], printed["tokens"]


def failure(programs, *args, **options) -> str:
    process = programs.run(*args, check=False, **options)
    assert process.returncode != 0
    return process.stderr.splitlines()[-1]


def as_on_windows(text: str) -> bytes:
    return text.replace("\n", "\r\n").encode("utf-8-sig")


@pytest.fixture
def folder(random_model, tmp_path):
    """A safetensors model that a test may change."""
    return shutil.copytree(random_model("tiny", "f16", "hf"), tmp_path / "mes modèles")


@pytest.fixture
def read_only(tmp_path, tmp_path_factory):
    """Programs that see tmp_path as a read-only disk."""
    mounted = ("unshare", "-rm", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', str(tmp_path))
    if subprocess.run([*mounted, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("a read-only disk needs a mount namespace")
    with Programs(tmp_path_factory.mktemp("programs"), emulator=mounted) as started:
        yield started


@pytest.mark.parametrize("start", WRONG_FILES)
def test_a_wrong_file_is_refused_wherever_it_is_given(programs, tiny_model, tmp_path, start):
    path = tmp_path / "file"
    path.write_bytes(WRONG_FILES[start])

    def message(flag):
        return failure(programs, "serve", "--port", 0, "--model", tiny_model, flag, path)

    for flag in ("--model", "--tokenizer", "--draft-model", "--chat-template-file"):
        assert re.search(f"{re.escape(str(path))}: expected .* starts with '.*{start}", message(flag)), flag
    assert f"{path}, line" in message("--config")
    for flag in ("--cluster-key-file", "--api-key-file"):
        refusal = message(flag)
        assert f"{flag}: a " in refusal and start not in refusal


@pytest.mark.parametrize("name", ["tokenizer_config.json", "generation_config.json", "chat_template.jinja"])
def test_a_folders_optional_file_is_not_passed_over_when_it_is_bad(programs, folder, name):
    path = folder / name
    for words, content in (WRONG_FILES | {"an empty file": b""}).items():
        path.write_bytes(content)
        message = failure(programs, "tokenize", "--model", folder)
        assert str(path) in message and words in message
    path.write_bytes("{{}}".encode("utf-16"))
    assert str(path) in failure(programs, "tokenize", "--model", folder)
    path.unlink()
    path.symlink_to("../blobs/1")
    assert "a link to ../blobs/1, which is not there" in failure(programs, "tokenize", "--model", folder)


def test_a_folder_saved_on_windows(programs, folder):
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    args = ("--model", folder, "--chat", "--prompt", "hi")
    expected = result(programs, *args)
    for path in [*folder.glob("*.json"), *folder.glob("*.jinja")]:
        path.write_bytes(as_on_windows(path.read_text() + "\n" * (path.suffix == ".json")))
    assert result(programs, *args) == expected


def test_a_part_of_a_model_says_what_is_missing(programs, folder, tiny_model, tmp_path):
    def message(model):
        return failure(programs, "plan", "--model", model, env={"OLLAMA_MODELS": tmp_path})

    for name in ("config.json", "model.safetensors"):
        assert "name its folder instead" in message(folder / name)
    (folder / "config.json").unlink()
    assert "config.json: this file is missing" in message(folder)
    (tmp_path / "link.gguf").symlink_to("unplugged/m.gguf")
    assert "a link to unplugged/m.gguf" in message(tmp_path / "link.gguf")
    write_ollama(tmp_path, "library/tiny/latest", {"model": tiny_model.read_bytes()})
    shutil.rmtree(tmp_path / "blobs")
    assert "is missing; run `ollama pull`" in message("ollama:tiny")


def test_text_that_cannot_be_what_was_meant_is_refused(programs, tiny_model, tmp_path):
    path = tmp_path / "file"
    for flag, content, words in [
        ("--prompt-file", "tea\ncafé\n".encode("cp1252"), "line 2 is cut short or in another encoding"),
        ("--chat-template-file", b"chatml\n", "expected a chat template with Jinja tags"),
        ("--prompt-file", "tea".encode("utf-16"), "save it as UTF-8"),
        ("--cluster-key-file", b"# the key\n0123456789abcdef\n", "a cluster key is one line"),
        ("--config", "model = \u201cm.gguf\u201d".encode(), "model = 'my model.gguf'"),
    ]:
        path.write_bytes(content)
        prompt = () if flag == "--prompt-file" else ("--prompt", "hi")
        assert words in failure(programs, *SHORT_RUN, "--model", tiny_model, *prompt, flag, path)
    piped = result(programs, "--model", tiny_model, "--prompt-file", "-", stdin="café".encode()[:-1])
    assert piped == result(programs, "--model", tiny_model, "--prompt", "caf\ufffd")


def test_every_file_may_lie_on_a_read_only_disk_under_any_name(
    programs, read_only, random_model, tiny_model, tmp_path
):
    disk = tmp_path / "Clé USB (模型) 100% {0}"
    (disk / "split é").mkdir(parents=True)
    write_gguf(disk / "split é" / "m é.gguf", split_max_tensors=8)
    (disk / "split é" / "._m é-00001-of-00003.gguf").write_bytes(b"\0\5\26\7")  # as macOS leaves
    write_llamafile(disk / "m é.llamafile", tiny_model)
    write_ollama(disk, "library/tiny/latest", {"model": tiny_model.read_bytes()})
    shutil.copytree(random_model(form="m").parent, disk, dirs_exist_ok=True)
    files = {"prompt-file": "one\ntwo\n", "chat-template-file": TEMPLATE, "cluster-key-file": "k" * 16 + "\n"}
    for name, text in files.items():
        (disk / name).write_bytes(as_on_windows(text))
    (disk / "config").write_bytes(as_on_windows("".join(f"{name} = '{disk / name}'\n" for name in files)))
    variables = {
        "BRAMBLE_CONFIG": disk / "config",
        "BRAMBLE_CACHE_DIR": disk,
        "OLLAMA_MODELS": disk,
        "BRAMBLE_SEED": "",
    }
    env = {name: f"{value}\r" for name, value in variables.items()}

    expected = result(programs, "--model", tiny_model, "--prompt", "one\ntwo é\n")
    for source in (
        (disk / "split é", "--draft-model", disk / "m é.llamafile"),
        (disk / "m é.llamafile", "--local-workers", 1),
        ("ollama:tiny",),
        (disk / "random.m", "--tokenizer", disk / "random.t"),
    ):
        assert result(read_only, "--chat", "--model", *source, env=env) == expected, source


def test_a_read_only_disk_is_named_when_it_must_be_written(
    programs, read_only, random_model, tiny_model, tmp_path
):
    output = tmp_path / "out"
    for command in (("convert", "--model", tiny_model), ("keygen",)):
        message = failure(read_only, *command, "--output", output)
        assert message.endswith(f"{output}: cannot create it: Read-only file system")

    hub = Hub(random_model("tiny", "f16", "hf"))
    try:
        pull = ("pull", NAME, "--cache-dir", tmp_path)
        remedy = "Read-only file system; choose another --cache-dir"
        assert remedy in failure(read_only, *pull, env=hub.env)
        programs.run(*pull, env=hub.env)
        assert remedy in failure(read_only, *pull, env=hub.env)
        args = ("--model", NAME, "--cache-dir", tmp_path, "--prompt", "hi")
        assert result(read_only, *args, env=hub.env) == result(programs, *args, env=hub.env)
    finally:
        hub.close()
