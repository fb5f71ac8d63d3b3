"""Coding agents, through a call of a tool and its result. The model is scripted, and all else is real."""

import pytest

from support import agent_model
from support.clients import PORT, blocks

MCP_SERVER = f'''
from mcp.server.mcpserver import MCPServer

server = MCPServer("home")


@server.tool()
def get_temperature(room: str) -> str:
    """Reads a room's thermometer."""
    return "{agent_model.READING}" if room == "kitchen" else "unknown"


server.run()
'''


@pytest.fixture(scope="module")
def codex(installed):
    return installed("codex")


@pytest.fixture(scope="module")
def claude_code(installed):
    return installed("claude-code")


@pytest.mark.full
def test_codex_calls_a_tool_of_an_mcp_server(codex, programs, client):
    model = agent_model.write(programs.folder / "agent.gguf", "mcp__home__get_temperature")
    programs.serve("--model", model, "--nthreads", 1, "--max-seq-len", 65536, port=PORT)
    config, command = blocks("Codex")
    config = config.replace("32768", "65536")  # as the page says; this model takes a token for each byte
    (client.home / "thermometer.py").write_text(MCP_SERVER)
    (client.home / ".codex").mkdir()
    (client.home / ".codex/config.toml").write_text(
        f"""check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
{config}
[mcp_servers.home]
command = "{codex}/bin/python"
args = ["{client.home}/thermometer.py"]
required = true
startup_timeout_sec = 120
default_tools_approval_mode = "approve"
"""
    )
    client.path[:0] = codex.glob("lib/*/site-packages/codex_cli_bin/bin")
    assert client.run(f"git init --quiet\n{command}").strip() == agent_model.ANSWER


@pytest.mark.large_client
def test_claude_code_reads_a_file(claude_code, programs, client):
    note = client.home / "kitchen.txt"
    note.write_text(agent_model.READING)
    model = agent_model.write(programs.folder / "agent.gguf", "Read", {"file_path": str(note)})
    programs.serve("--model", model, "--max-seq-len", 131072, port=PORT)
    [script] = blocks("Claude Code")
    # With a token for each byte, its prompt alone would make it summarise the chat at every turn.
    script = script.replace("65536", "131072")
    client.path[:0] = claude_code.glob("lib/*/site-packages/claude_agent_sdk/_bundled")
    assert client.run(script).strip() == agent_model.ANSWER
