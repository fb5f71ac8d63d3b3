import pytest

from support import agent_model


@pytest.fixture(scope="module")
def agent(module_programs):
    """A server of support.agent_model."""
    model = agent_model.write(module_programs.folder / "agent.gguf")
    return module_programs.serve("--model", model, "--nthreads", 1, "--max-seq-len", 4096)
